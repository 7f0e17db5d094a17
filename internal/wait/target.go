package wait

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/when"
)

// SecretPrefix starts a Standard Webhooks secret.
const SecretPrefix = "whsec_"

const (
	maxURLBytes     = 8 << 10
	maxHeadersBytes = 32 << 10
)

// Target is a checked HTTP receiver. Only its Origin may ever be shown.
type Target struct {
	URL      string            `json:"url"`
	Method   string            `json:"method,omitzero"` // POST when empty
	Headers  map[string]string `json:"headers,omitzero"`
	Body     json.RawMessage   `json:"body,omitzero"`
	Payload  json.RawMessage   `json:"payload,omitzero"`
	Secret   string            `json:"secret,omitzero"`
	RetryFor time.Duration     `json:"retryFor,omitzero"` // the channel's default when zero
	// Slots say what the placeholders in a run's target stand for.
	Slots json.RawMessage `json:"slots,omitzero"`
}

// Encode writes the target as it is stored, and nil for no target.
func (t *Target) Encode() []byte {
	if t == nil {
		return nil
	}
	return jsonio.Marshal(t)
}

// DecodeTarget is the inverse of Encode.
func DecodeTarget(raw []byte) (*Target, error) {
	target := new(Target)
	if jsonio.Unmarshal(raw, target) != nil {
		return nil, errors.New("its delivery target is not readable")
	}
	return target, nil
}

// Origin is the scheme, host and port. The rest of a URL is often a secret.
func (t *Target) Origin() string {
	parsed, err := url.Parse(t.URL)
	if err != nil {
		return ""
	}
	return parsed.Scheme + "://" + strings.ToLower(parsed.Host)
}

// Lane returns the lane of the target's host.
func (t *Target) Lane() Lane { return LaneOf(t.Origin()) }

// TargetDigest tells one encoded target from another without showing it.
func TargetDigest(encoded []byte) string {
	return ids.Encoding.EncodeToString(jsonio.Fingerprint(encoded)[:10])
}

// ResumeTarget is worked out before the rules see it, because its body may be
// large and they run inside the committer.
type ResumeTarget struct {
	*Target
	JSON   []byte
	digest string
}

// ParseURL checks the URL of a receiver. Its errors never repeat the URL.
func ParseURL(field, text string) (*url.URL, error) {
	text = strings.ReplaceAll(strings.TrimSpace(text), " ", "%20")
	parsed, err := url.Parse(text)
	switch {
	case text == "":
		return nil, problem.Invalid(field, "is required")
	case len(text) > maxURLBytes:
		return nil, problem.Invalid(field, "is longer than %d bytes", maxURLBytes)
	case err != nil:
		return nil, problem.Invalid(field, "is not a valid URL; check its host, its port and its %% escapes")
	case parsed.Scheme != "http" && parsed.Scheme != "https", parsed.Hostname() == "":
		return nil, problem.Invalid(field, "must start with https:// or http://, and a host")
	}
	parsed.RawQuery = escapeNonASCII(parsed.RawQuery)
	if _, port, err := net.SplitHostPort(parsed.Host); err == nil && port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, problem.Invalid(field, "has the port %s; ports run from 1 to 65535", problem.Quote(port))
		}
	}
	return parsed, nil
}

// escapeNonASCII does for a query what net/url does for a path.
func escapeNonASCII(query string) string {
	var escaped strings.Builder
	for _, b := range []byte(query) {
		if b < utf8.RuneSelf {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	return escaped.String()
}

// checkBlanks refuses what would quietly become a default or an empty header.
func checkBlanks(fields given) error {
	for _, field := range []string{"notify", "resume"} {
		if fields[field] == nil {
			continue
		}
		for name, value := range jsonio.Members(fields[field]) {
			if name != "body" && string(value) == `""` {
				return problem.Invalid(field+"."+name, "is empty; give it a value, or leave the field out")
			}
			if name == "headers" {
				if err := checkNoNull(field+".headers", value); err != nil {
					return err
				}
			}
		}
	}
	return checkNoNull("labels", fields["labels"])
}

func checkNoNull(field string, object []byte) error {
	if object == nil {
		return nil
	}
	for name, value := range jsonio.Members(object) {
		if string(value) == "null" {
			return problem.Invalid(field, "%s is null; it must be a string", problem.Quote(name))
		}
	}
	return nil
}

var ownHeaders = []string{"connection", "content-length", "transfer-encoding", "upgrade", "te", "trailer", "webhook-id", "webhook-signature", "webhook-timestamp"}

// CheckHeaders checks the headers for a receiver. Its errors never repeat a value.
func CheckHeaders(field string, headers map[string]string) error {
	size, seen := 0, map[string]bool{}
	for name, value := range headers {
		lower := strings.ToLower(name)
		switch size += len(name) + len(value); {
		case size > maxHeadersBytes:
			return problem.Invalid(field, "are larger than %d bytes", maxHeadersBytes)
		case !httpguts.ValidHeaderFieldName(name):
			return problem.Invalid(field, "has a name with a space, a colon or another character that header names cannot have")
		case slices.Contains(ownHeaders, lower):
			return problem.Invalid(field+"."+name, "is set by Tarry itself")
		case seen[lower]:
			return problem.Invalid(field+"."+name, "is given twice")
		case !httpguts.ValidHeaderFieldValue(value):
			return problem.Invalid(field+"."+name, "has a line break or another control character in its value")
		}
		seen[lower] = true
	}
	return nil
}

func parseTarget(field string, request *tarry.Target, methods ...string) (*Target, error) {
	parsed, err := ParseURL(field+".url", request.URL)
	if err != nil {
		return nil, err
	}
	target := &Target{URL: parsed.String(), Secret: request.Secret}
	if len(request.Headers) > 0 {
		target.Headers = request.Headers
	}
	if string(request.Body) != "null" {
		target.Body = request.Body
	}
	switch method := strings.ToUpper(cmp.Or(request.Method, http.MethodPost)); {
	case !slices.Contains(methods, method):
		return nil, problem.Invalid(field+".method", "is %s; it must be POST, or GET for a notify without approval", problem.Quote(request.Method))
	case method == http.MethodGet && target.Body != nil:
		return nil, problem.Invalid(field+".body", "cannot be sent with GET; use POST, or put the fields in payload")
	case method == http.MethodGet:
		target.Method = method
	}
	if err := CheckHeaders(field+".headers", request.Headers); err != nil {
		return nil, err
	}
	if request.Secret != "" {
		encoded, hasPrefix := strings.CutPrefix(request.Secret, SecretPrefix)
		if key, err := base64.StdEncoding.DecodeString(encoded); !hasPrefix || err != nil || len(key) == 0 {
			return nil, problem.Invalid(field+".secret", "must be %q followed by base64; make one with: echo %s$(openssl rand -base64 32)", SecretPrefix, SecretPrefix)
		}
	}
	if request.RetryFor != "" {
		if target.RetryFor, err = when.ParseDuration(request.RetryFor); err != nil {
			return nil, problem.Invalid(field+".retryFor", "%v", err)
		}
	}
	return target, nil
}

func parseResume(request *tarry.Target) (ResumeTarget, error) {
	target, err := parseTarget("resume", request, http.MethodPost)
	if err != nil {
		return ResumeTarget{}, err
	}
	if namesParty(target.Body) {
		return ResumeTarget{}, problem.Invalid("resume.body", "uses $party or $callbackUrl, which only a notify for one party has")
	}
	encoded := target.Encode()
	return ResumeTarget{target, encoded, TargetDigest(encoded)}, nil
}

func (p *Plan) readNotify(request *tarry.Notify) (err error) {
	spec := p.Spec
	methods := []string{http.MethodPost, http.MethodGet}
	if spec.Approval != nil { // approval links do not belong in access logs
		methods = methods[:1]
	}
	if p.Notify, err = parseTarget("notify", &request.Target, methods...); err != nil {
		return err
	}
	each := spec.Approval != nil
	if request.Each != nil {
		each = *request.Each
	}
	switch {
	case each && len(spec.Parties) == 0:
		return problem.Invalid("notify.each", "needs callbacks, and a wait of mode %s has none", p.Mode)
	case !each && len(spec.Parties) != 1 && namesParty(p.Notify.Body):
		return problem.Invalid("notify.body", `uses $party or $callbackUrl, which only a message for one party has; set "each": true`)
	}
	spec.Notify = &NotifySummary{Origin: p.Notify.Origin(), Lane: p.Notify.Lane(), Each: each}

	switch payload := request.Payload; {
	case payload == nil, string(payload) == "null":
		return nil
	case payload[0] != '{':
		return problem.Invalid("notify.payload", "must be an object, not %s", jsonio.Describe(payload))
	case p.Notify.Body != nil:
		return problem.Invalid("notify.payload", "would not be sent, because body replaces the usual body; put its fields in body")
	}
	own := spec.noticeFields()
	for name := range jsonio.Members(request.Payload) {
		if slices.Contains(own, name) {
			return problem.Invalid("notify.payload."+name, "clashes with a field of the notification; these names are taken: %s", strings.Join(own, ", "))
		}
	}
	p.Notify.Payload = request.Payload
	return nil
}
