package api

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

func (a *API) consoleOperations() []operation {
	return []operation{{
		method: "POST", path: "/v1/console-links", id: "createConsoleLink", summary: "Make a link that signs a browser in to the console, good for 5 minutes.",
		request: tarry.ConsoleLinkRequest{}, answers: map[int]any{200: tarry.ConsoleLink{}}, handle: a.createConsoleLink,
	}}
}

func (a *API) createConsoleLink(c *call) error {
	var request tarry.ConsoleLinkRequest
	if err := wait.DecodeRequest(c.body, &request); err != nil {
		return err
	}
	base, err := url.Parse(cmp.Or(request.BaseURL, a.PublicURL))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || strings.ContainsAny(request.BaseURL, "?#") {
		return problem.Invalid("baseUrl", "must be https://HOST or http://HOST, with an optional port and path")
	}
	_, key, _ := strings.Cut(c.Request.Header.Get("Authorization"), " ")
	c.ResponseWriter.Header().Set("Cache-Control", "no-store")
	return c.json(a.ConsoleLink(base.String(), strings.TrimSpace(key)))
}
