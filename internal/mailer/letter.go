package mailer

import (
	"embed"
	"encoding/base64"
	html "html/template"
	netmail "net/mail"
	"slices"
	"strings"
	"sync"
	text "text/template"

	"github.com/wneessen/go-mail"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/wait"
)

// A mail shows this much of an approval's text. The page has all of it.
const maxTextBytes = 4000

// Letter is one party's mail.
type Letter struct {
	ID       string // the same on every attempt, so that a mailbox can drop repeats
	To       string
	Party    string
	Link     string
	Approval *tarry.Approval // nil when the link takes a plain callback
	Deadline string          // empty for never
	Reminder bool
}

//go:embed letter.txt letter.html
var templates embed.FS

var (
	textLetter = sync.OnceValue(func() *text.Template { return text.Must(text.ParseFS(templates, "letter.txt")) })
	htmlLetter = sync.OnceValue(func() *html.Template { return html.Must(html.ParseFS(templates, "letter.html")) })
)

// Title heads the letter.
func (l *Letter) Title() string {
	if l.Approval == nil {
		return "Your answer is awaited"
	}
	return wait.ApprovalTitle(l.Approval)
}

// Text is the start of the approval's text.
func (l *Letter) Text() string {
	switch {
	case l.Approval == nil:
		return ""
	case len(l.Approval.Text) > maxTextBytes:
		return strings.ToValidUTF8(l.Approval.Text[:maxTextBytes], "") + "…"
	}
	return l.Approval.Text
}

// Lines is Text for mail programs that ignore white-space styles.
func (l *Letter) Lines() []string { return strings.Split(l.Text(), "\n") }

func (l *Letter) compose(from *netmail.Address) (*mail.Msg, error) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(from)
	if err := message.To(l.To); err != nil {
		return nil, err
	}
	subject := l.Title()
	if l.Reminder {
		subject = "Reminder: " + subject
	}
	message.Subject(literalSubject(subject))
	message.SetMessageIDWithValue(l.ID + from.Address[strings.LastIndex(from.Address, "@"):])
	message.SetGenHeader("Auto-Submitted", "auto-generated") // an out-of-office reply would quote the link
	if err := message.SetBodyTextTemplate(textLetter(), l); err != nil {
		return nil, err
	}
	return message, message.AddAlternativeHTMLTemplate(htmlLetter(), l)
}

// literalSubject encodes a subject that looks encoded already. The library would
// leave it as it is, and a mail program would then show other words than the page.
func literalSubject(subject string) string {
	if !strings.Contains(subject, "=?") {
		return subject
	}
	const runesPerWord = 11 // an encoded word is at most 75 bytes
	var words []string
	for part := range slices.Chunk([]rune(subject), runesPerWord) {
		words = append(words, "=?UTF-8?b?"+base64.StdEncoding.EncodeToString([]byte(string(part)))+"?=")
	}
	return strings.Join(words, " ")
}
