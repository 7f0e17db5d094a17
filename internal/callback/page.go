package callback

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/wait"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageSource)) })
	pagePolicy   = sync.OnceValue(func() string {
		sum := sha256.Sum256([]byte(pageStyle))
		return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
	})
)

// What the page shows of answers that have been given.
const (
	maxOwnValueBytes = 32 << 10
	maxCommentBytes  = 2000
)

// page is all that the template shows.
type page struct {
	Style       template.CSS
	Title, Text string
	Party       string
	Banner      *banner

	Open     bool // the form is shown
	Deadline string
	TimeLeft string
	Controls []control
	Faults   []control

	Answer   []control // what this party answered
	Progress string
	Others   []other
	Unlisted int // parties beyond Others
}

// banner says how things stand. Its tone is yes, no, over or trouble.
type banner struct{ Tone, Heading, Detail string }

type control struct {
	tarry.Field
	ID, Value, Fault string
}

type other struct{ Name, Tone, State, Comment string }

// wantsPage tells a browser from a program. Browsers ask for HTML first.
func (v *visit) wantsPage() bool {
	if v.spec != nil && v.spec.Approval == nil {
		return false
	}
	return strings.HasPrefix(v.r.Header.Get("Accept"), "text/html") && !strings.Contains(v.r.Header.Get("Content-Type"), "json")
}

func setPageHeaders(header http.Header) {
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", pagePolicy())
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Robots-Tag", "noindex, nofollow")
}

func (v *visit) render(status int, p *page) error {
	const copies = 6 // of text on its way to the browser, when much of it is escaped
	size := len(p.Text)
	for _, c := range slices.Concat(p.Controls, p.Answer) {
		size += len(c.Value)
	}
	p.Style = template.CSS(pageStyle)
	return v.Engine.WithRoom(v.r.Context(), copies*size, func() error {
		var html bytes.Buffer
		if err := pageTemplate().Execute(&html, p); err != nil {
			return err
		}
		setPageHeaders(v.w.Header())
		_, _ = (&respond.Stream{ResponseWriter: v.w, Status: status}).Write(html.Bytes())
		return nil
	})
}

func (v *visit) newPage() *page {
	return &page{Title: wait.ApprovalTitle(v.spec.Approval), Text: v.spec.Approval.Text, Party: v.spec.Parties[v.place]}
}

// showPage shows the wait as it stands, and why a POST was refused if one was.
func (v *visit) showPage(refusal *tarry.Problem) error {
	result, err := v.Engine.Read(v.r.Context(), v.id, v.spec.Reveal)
	if err != nil {
		return err
	}
	p, status := v.newPage(), http.StatusOK
	if refusal != nil {
		status = refusal.Status
	}
	switch {
	case result.Answered(v.place):
		err = result.WithCall(v.r.Context(), v.place, func(own *wait.StoredCall) error {
			v.addAnswer(p, result, own, refusal != nil)
			return nil
		})
	case result.Status.Ended():
		p.Banner = v.endedBanner(result, refusal != nil)
	default:
		v.addForm(p, refusal)
		if result.DueAt != wait.Never {
			p.Deadline, p.TimeLeft = v.spec.LocalTime(result.DueAt), roughly(result.DueAt.Sub(v.Engine.Now()))
		}
	}
	if err == nil && v.spec.Reveal && result.Expected > 1 {
		err = v.addOthers(p, result)
	}
	if err != nil {
		return err
	}
	return v.render(status, p)
}

func (v *visit) showRefusal(refusal *tarry.Problem) {
	known := v.spec != nil && refusal.Status != http.StatusNotFound
	if known && v.r.Method != http.MethodGet && v.showPage(refusal) == nil {
		return
	}
	p := &page{Banner: &banner{"trouble", "This page cannot be shown just now", "Please try again in a moment."}}
	switch {
	case refusal.Status == http.StatusNotFound:
		p.Banner = &banner{"over", "This link does not work", "It may have been cut short when it was copied, or the request has been removed. Check the link, or ask whoever sent it for a new one."}
	case known && v.typed != nil: // the database is away, but what was typed need not be lost
		p = v.newPage()
		v.addForm(p, refusal)
	}
	if refusal.Status == http.StatusServiceUnavailable {
		v.w.Header().Set("Retry-After", "1")
	}
	if v.render(refusal.Status, p) != nil {
		problem.Write(v.w, refusal)
	}
}

// controls returns the fields and the comment, with values from a JSON object.
func (v *visit) controls(values []byte) []control {
	byName := maps.Collect(jsonio.Members(values))
	fields := v.spec.Approval.Fields
	fields = append(fields[:len(fields):len(fields)], tarry.Field{Name: wait.CommentField, Label: "Comment", Type: tarry.FieldTextarea})
	controls := make([]control, len(fields))
	for i, field := range fields {
		raw := byName[field.Name]
		if values == nil {
			raw = field.Default
		}
		text, isText := jsonio.String(raw)
		if !isText {
			text = string(raw)
		}
		field.Label = cmp.Or(field.Label, capitalized(field.Name))
		controls[i] = control{Field: field, ID: fmt.Sprint("field-", i), Value: text}
	}
	return controls
}

func capitalized(text string) string {
	runes := []rune(text)
	runes[0] = unicode.ToUpper(runes[0])
	return string(runes)
}

func (v *visit) addForm(p *page, refusal *tarry.Problem) {
	p.Open, p.Controls = true, v.controls(v.typed)
	if refusal == nil {
		return
	}
	for _, fault := range refusal.Errors {
		for i := range p.Controls {
			if c := &p.Controls[i]; c.Name == fault.Field {
				c.Fault = fault.Message
				p.Faults = append(p.Faults, *c)
			}
		}
	}
	p.Banner = &banner{Tone: "trouble", Heading: "Your answer has not been saved yet"}
	switch {
	case p.Faults != nil:
	case refusal.Status >= http.StatusInternalServerError:
		p.Banner.Detail = "The server could not take it just now. Please try again in a moment."
	case refusal.Status == http.StatusRequestEntityTooLarge:
		p.Banner.Detail = "It is too long. Go back in your browser, shorten it and send it again."
	default:
		p.Banner.Detail = "Please choose Approve or Reject."
	}
}

func (v *visit) addAnswer(p *page, result *engine.Result, own *wait.StoredCall, refused bool) {
	p.Banner = &banner{"yes", "You approved", "Saved on " + v.spec.LocalTime(own.At) + ". You can close this page."}
	if result.No.Has(v.place) {
		p.Banner.Tone, p.Banner.Heading = "no", "You rejected"
	}
	if refused {
		p.Banner.Heading += " earlier"
		p.Banner.Detail = "Your first answer, of " + v.spec.LocalTime(own.At) + ", stands and cannot be changed."
	}
	for _, c := range v.controls(own.Body()) {
		if c.Type == tarry.FieldCheckbox && c.Value != "" {
			c.Value = map[bool]string{true: "Yes", false: "No"}[c.Value == "true"]
		}
		if c.Value = shortened(c.Value, maxOwnValueBytes); c.Value != "" {
			p.Answer = append(p.Answer, c)
		}
	}
	switch {
	case result.Status == tarry.StatusWaiting:
		p.Progress = fmt.Sprintf("%d of %d have answered so far.", result.Received(), result.Expected)
	case result.Expected > 1:
		p.Progress = "This request has now ended."
	}
}

func (v *visit) endedBanner(result *engine.Result, refused bool) *banner {
	b := &banner{"over", "This request has ended", "It was decided without your answer, so nothing more is needed from you."}
	switch result.Status {
	case tarry.StatusTimeout:
		b.Heading, b.Detail = "This request has expired", "The deadline was "+v.spec.LocalTime(result.DueAt)+". It can no longer be answered."
	case tarry.StatusCancelled:
		b.Heading, b.Detail = "This request was cancelled", "It has ended, and nothing more is needed from you."
	case tarry.StatusFailed:
		b.Detail = "It could not be completed, and can no longer be answered."
	}
	if refused {
		b.Detail = "Your answer came too late, and was not counted. " + b.Detail
	}
	return b
}

var errEnoughOthers = errors.New("the page lists no more parties")

func (v *visit) addOthers(p *page, result *engine.Result) error {
	listed := min(result.Expected, wait.BriefPending)
	comments := make([]string, listed)
	err := result.EachCall(v.r.Context(), func(call *wait.StoredCall) error {
		if call.Place >= listed {
			return errEnoughOthers
		}
		comment, _ := jsonio.String(jsonio.Child(call.Body(), wait.CommentField))
		comments[call.Place] = shortened(comment, maxCommentBytes)
		return nil
	})
	if err != nil && !errors.Is(err, errEnoughOthers) {
		return err
	}
	for place, name := range v.spec.Parties[:listed] {
		o := other{Name: name, Tone: "over", State: "No answer", Comment: comments[place]}
		switch {
		case place == v.place:
			continue
		case result.Yes.Has(place):
			o.Tone, o.State = "yes", "Approved"
		case result.No.Has(place):
			o.Tone, o.State = "no", "Rejected"
		case !result.Status.Ended():
			o.State = "Waiting"
		}
		p.Others = append(p.Others, o)
	}
	p.Unlisted = result.Expected - 1 - len(p.Others)
	return nil
}

func shortened(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

// roughly rounds down, so that nobody thinks they have longer than they do.
func roughly(left time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case left >= 2*day:
		return fmt.Sprintf("%d days left", left/day)
	case left >= 2*time.Hour:
		return fmt.Sprintf("%d hours left", left/time.Hour)
	case left >= 2*time.Minute:
		return fmt.Sprintf("%d minutes left", left/time.Minute)
	default:
		return "under 2 minutes left"
	}
}
