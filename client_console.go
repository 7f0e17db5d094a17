package tarry

import (
	"context"
	"net/http"
)

// ConsoleLinkRequest asks for a link that signs a browser in to the console.
type ConsoleLinkRequest struct {
	BaseURL string `json:"baseUrl,omitempty" doc:"Where the browser reaches the server. Default: its public URL."`
}

// ConsoleLink signs in whoever opens it, with the rights of the key that asked for it.
type ConsoleLink struct {
	URL       string `json:"url" doc:"It is a secret."`
	ExpiresAt Time   `json:"expiresAt"`
}

// ConsoleLink returns a short-lived link that signs a browser in to the console.
func (c *Client) ConsoleLink(ctx context.Context, asked ConsoleLinkRequest) (*ConsoleLink, error) {
	return callWith[ConsoleLink](ctx, c, request{method: http.MethodPost, path: "/v1/console-links"}, asked)
}
