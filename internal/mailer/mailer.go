// Package mailer mails a party their own link.
package mailer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/tarry/tarry/internal/guard"
)

// Mailer sends through one SMTP relay.
type Mailer struct {
	host        string
	implicitTLS bool
	options     []mail.Option
	from        *netmail.Address
}

// New checks --smtp and --mail-from. It returns nil when neither is set.
func New(relayURL, from string) (*Mailer, error) {
	if relayURL == "" && from == "" {
		return nil, nil
	}
	relay, err := url.Parse(relayURL)
	if err != nil || (relay.Scheme != "smtp" && relay.Scheme != "smtps") || relay.Hostname() == "" {
		return nil, errors.New("--smtp must be smtps://USER:PASSWORD@HOST, or smtp://… for STARTTLS; percent-encode special characters in the login")
	}
	m := &Mailer{host: relay.Hostname(), implicitTLS: relay.Scheme == "smtps"}
	if m.from, err = netmail.ParseAddress(from); err != nil {
		return nil, fmt.Errorf(`--mail-from is %q; with --smtp it must be one address, such as "Tarry <tarry@example.com>"`, from)
	}

	port, policy, logins := "587", mail.TLSMandatory, []mail.SMTPAuthType{mail.SMTPAuthPlain, mail.SMTPAuthLogin}
	if m.implicitTLS {
		port, policy = "465", mail.NoTLS // the connection is TLS already
	} else if guard.IsLoopback(m.host) {
		policy, logins = mail.NoTLS, []mail.SMTPAuthType{mail.SMTPAuthPlainNoEnc, mail.SMTPAuthLoginNoEnc}
	}
	number, _ := strconv.Atoi(cmp.Or(relay.Port(), port))
	m.options = []mail.Option{mail.WithPort(number), mail.WithTLSPolicy(policy), mail.WithoutNoop(), mail.WithoutRset()}
	if relay.User != nil {
		password, _ := relay.User.Password()
		m.options = append(m.options, mail.WithUsername(relay.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(append(logins, mail.SMTPAuthCramMD5)...))
	}
	if _, err := mail.NewClient(m.host, m.options...); err != nil {
		return nil, fmt.Errorf("--smtp: %w", err)
	}
	return m, nil
}

// Refusal is a relay's no. Its text is safe to keep: it repeats nothing of the mail.
type Refusal struct {
	Text  string
	Final bool
}

func (r *Refusal) Error() string { return r.Text }

// Send returns nil once the relay has taken the letter, a *Refusal, or a network error.
func (m *Mailer) Send(ctx context.Context, letter *Letter) error {
	message, err := letter.compose(m.from)
	if err != nil {
		return &Refusal{"the address is not one that mail can be sent to", true}
	}
	client, err := mail.NewClient(m.host, append([]mail.Option{mail.WithDialContextFunc(m.dialUntil(ctx))}, m.options...)...)
	if err != nil {
		return err
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return explainGreeting(ctx, err)
	}
	defer func() { _ = client.CloseWithSMTPClient(session) }()

	err = client.SendWithSMTPClient(session, message)
	if message.IsDelivered() {
		return nil
	}
	if failure, ok := errors.AsType[*mail.SendError](err); ok && failure.ErrorCode() != 0 {
		code := strings.TrimSpace(fmt.Sprint(failure.ErrorCode(), " ", failure.EnhancedStatusCode()))
		return &Refusal{fmt.Sprintf("the mail server answered %s when %s", code, failure.Reason), failure.ErrorCode() >= 500}
	}
	return cmp.Or(ctx.Err(), err)
}

// dialUntil ties a connection to ctx, which the library honours only while dialling.
func (m *Mailer) dialUntil(ctx context.Context) mail.DialContextFunc {
	return func(dialling context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(dialling, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if m.implicitTLS {
			return tls.Client(conn, &tls.Config{ServerName: m.host, MinVersion: tls.VersionTLS12}), nil
		}
		return conn, nil
	}
}

func explainGreeting(ctx context.Context, err error) error {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return &Refusal{fmt.Sprintf("the mail server answered %d to the greeting or the login of --smtp", reply.Code), reply.Code >= 500}
	}
	if _, ok := errors.AsType[net.Error](err); ok || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return &Refusal{Text: "the mail server could not be used: " + err.Error()}
}
