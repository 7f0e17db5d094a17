package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tarry/tarry/internal/body"
)

const maxSignInBytes = 16 << 10

// signedIn admits a sign-in or a Bearer key. Without either, a browser is sent
// to sign in, and anything else gets the API's 401.
func signedIn(handle handler) handler {
	return func(v *visit) error {
		if !v.hasCookie() {
			if navigating(v.r) && v.r.Header.Get("Authorization") == "" {
				return v.askToSignIn()
			}
			if err := v.Authorize(v.w, v.r); err != nil {
				return err
			}
		}
		v.admitted = true
		release, err := v.readForm(body.MaxBytes)
		defer release()
		if err != nil {
			return err
		}
		return handle(v)
	}
}

func (v *visit) hasCookie() bool {
	return slices.ContainsFunc(v.r.CookiesNamed(v.cookieName()), func(cookie *http.Cookie) bool {
		_, ok := v.checkPass(cookiePass, cookie.Value)
		return ok
	})
}

func (v *visit) askToSignIn() error {
	if v.posted() || v.path() == "" {
		return v.redirect("sign-in")
	}
	return v.redirect(address("sign-in", "next", strings.TrimPrefix(v.here(), "./")))
}

func (v *visit) signIn() error {
	if v.query.Has("link") {
		return v.followLink()
	}
	release, err := v.readForm(maxSignInBytes)
	defer release()
	if err != nil {
		return err
	}
	key := &field{Name: "key", Label: "API key", Type: "password", Required: true, Focus: true}
	f, status := &form{Fields: []*field{key}}, http.StatusOK
	switch given := strings.TrimSpace(v.form.Get("key")); {
	case v.posted() && v.knowsKey(given):
		return v.admit(given, withinConsole(v.query.Get("next")))
	case v.posted():
		key.Fault, status = "This is not one of this server's keys.", http.StatusForbidden
	case v.hasCookie():
		return v.redirect(withinConsole(v.query.Get("next")))
	case v.query.Has("expired"):
		f.Trouble = "That link has expired, or is not this server's. Make a new one, or use a key."
	}
	return v.render(status, "signin", page{Title: "Sign in", Body: f})
}

// followLink always redirects, so that the link stays in no address bar or referrer.
func (v *visit) followLink() error {
	if key, ok := v.checkPass(linkPass, v.query.Get("link")); ok {
		return v.admit(key, "")
	}
	return v.redirect("sign-in?expired=1")
}

// withinConsole returns next if it is below the console's root, and else the root.
func withinConsole(next string) string {
	parsed, err := url.Parse(next)
	if err != nil || parsed.IsAbs() || strings.HasPrefix(next, "/") || strings.Contains(parsed.Path, "..") || strings.Contains(parsed.Path, `\`) {
		return ""
	}
	return next
}

func (v *visit) admit(apiKey, next string) error {
	pass, _ := v.newPass(cookiePass, apiKey)
	v.setCookie(pass, int(cookiePass.lifetime.Seconds()))
	return v.redirect(next)
}

func (v *visit) signOut() error {
	v.setCookie("", -1)
	return v.done("sign-in", "signed-out")
}

// setCookie names no Path. The browser then takes the folder of the address that
// it asked for, which is the console's root with whatever prefix it sees.
func (v *visit) setCookie(value string, maxAge int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(), Value: value, MaxAge: maxAge, HttpOnly: true, Secure: v.overHTTPS(),
		SameSite: http.SameSiteLaxMode, // Strict would lose a link that is opened from another site
	})
}

// overHTTPS goes by the request, since an https --public-url may be bypassed for the listening address.
func (v *visit) overHTTPS() bool {
	if scheme, _, found := strings.Cut(v.r.Header.Get("Origin"), "://"); found {
		return scheme == "https"
	}
	return v.query.Has("https") || v.r.Header.Get("X-Forwarded-Proto") == "https" || v.Public.Scheme == "https" && v.r.Host == v.Public.Host
}
