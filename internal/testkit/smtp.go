package testkit

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http/httptest"
	"net/mail"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// The login that a MailServer demands.
const (
	mailUser     = "tarry"
	mailPassword = "p@ss/word"
)

// Mail is one message that a MailServer took.
type Mail struct {
	To, Subject, Text, HTML string
	Header                  mail.Header
	Encrypted               bool
}

// MailServer is a real SMTP server on loopback. It refuses for good any
// recipient that starts with "unknown", and once any that starts with "busy".
type MailServer struct {
	Address string

	mu       sync.Mutex
	mails    []Mail
	deferred map[string]bool
}

// NewMailServer speaks TLS from the first byte when it is given a configuration.
func NewMailServer(t testing.TB, implicitTLS *tls.Config) *MailServer {
	return newMailServer(t, implicitTLS, nil)
}

// NewStartTLSMailServer begins in the clear, and offers STARTTLS.
func NewStartTLSMailServer(t testing.TB, config *tls.Config) *MailServer {
	return newMailServer(t, nil, config)
}

// SelfSigned returns a server's configuration for 127.0.0.1 and example.com, and its certificate.
func SelfSigned() (*tls.Config, *x509.Certificate) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	return lender.TLS, lender.Certificate()
}

func newMailServer(t testing.TB, implicitTLS, startTLS *tls.Config) *MailServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &MailServer{Address: listener.Addr().String(), deferred: map[string]bool{}}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		_, encrypted := conn.TLSConnectionState()
		return &mailSession{server: m, mail: Mail{Encrypted: encrypted}}, nil
	}))
	server.AllowInsecureAuth, server.TLSConfig = true, startTLS
	if implicitTLS != nil {
		listener = tls.NewListener(listener, implicitTLS)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return m
}

// URL is the value for --smtp.
func (m *MailServer) URL(scheme string) string {
	return scheme + "://" + mailUser + ":p%40ss%2Fword@" + m.Address
}

// Await returns all mail so far, once there are this many.
func (m *MailServer) Await(t testing.TB, count int) (mails []Mail) {
	t.Helper()
	Eventually(t, "the mail arrives", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		mails = append([]Mail(nil), m.mails...)
		return len(mails) >= count
	})
	return mails
}

type mailSession struct {
	server   *MailServer
	loggedIn bool
	mail     Mail
}

func (*mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*mailSession) Reset()                   {}
func (*mailSession) Logout() error            { return nil }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.loggedIn = user == mailUser && password == mailPassword; !s.loggedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	switch s.mail.To = to; {
	case strings.HasPrefix(to, "unknown"):
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	case strings.HasPrefix(to, "busy") && !s.server.deferred[to]:
		s.server.deferred[to] = true
		return &smtp.SMTPError{Code: 451, Message: "try later"}
	}
	return nil
}

func (s *mailSession) Data(data io.Reader) error {
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	s.mail.Header = message.Header
	s.mail.Subject, _ = new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	_, params, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	parts := multipart.NewReader(message.Body, params["boundary"])
	for _, into := range []*string{&s.mail.Text, &s.mail.HTML} {
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		content, _ := io.ReadAll(part)
		*into = string(content)
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.mails = append(s.server.mails, s.mail)
	return nil
}
