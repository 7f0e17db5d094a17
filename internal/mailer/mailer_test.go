package mailer_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/wneessen/go-mail"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/mailer"
	"github.com/tarry/tarry/internal/testkit"
)

const remoteHost = "example.com" // the test certificate has this name

// remote takes the relay for one on another machine, and still dials only loopback.
func remote(t *testing.T, relay *testkit.MailServer) *mailer.Mailer {
	m, err := mailer.New(strings.Replace(relay.URL("smtp"), relay.Address, remoteHost, 1), "tarry@example.com")
	testkit.Same(t, err, nil)
	m.Override(mail.WithDialContextFunc(func(ctx context.Context, network, address string) (net.Conn, error) {
		testkit.Same(t, address, remoteHost+":587")
		return new(net.Dialer).DialContext(ctx, network, relay.Address)
	}))
	return m
}

func letter(title string) *mailer.Letter {
	return &mailer.Letter{ID: "msg_1", To: "ann@example.com", Party: "ann", Link: "https://tarry.example/c/token", Approval: &tarry.Approval{Title: title}}
}

func refusedForNow(t *testing.T, err error, cause string) {
	t.Helper()
	if refusal, ok := errors.AsType[*mailer.Refusal](err); !ok || refusal.Final || !strings.Contains(refusal.Text, cause) {
		t.Fatalf("got %#v, want a refusal for now that says %q", err, cause)
	}
}

func TestARemoteRelayGetsMailOnlyOverSTARTTLS(t *testing.T) {
	plain := testkit.NewMailServer(t, nil)
	refusedForNow(t, remote(t, plain).Send(t.Context(), letter("Pay?")), "does not support STARTTLS")
	testkit.Same(t, len(plain.Await(t, 0)), 0)

	config, certificate := testkit.SelfSigned()
	relay := testkit.NewStartTLSMailServer(t, config)
	m := remote(t, relay)
	refusedForNow(t, m.Send(t.Context(), letter("Pay?")), "failed to verify certificate")

	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	m.Override(mail.WithTLSConfig(&tls.Config{ServerName: remoteHost, RootCAs: trusted}))
	testkit.Same(t, m.Send(t.Context(), letter("Pay?")), nil)
	mails := relay.Await(t, 1)
	testkit.Same(t, []any{len(mails), mails[0].To, mails[0].Encrypted}, []any{1, "ann@example.com", true})
}

func TestTheSubjectIsTheTitleEvenIfThatLooksEncoded(t *testing.T) {
	relay := testkit.NewMailServer(t, nil)
	m, err := mailer.New(relay.URL("smtp"), "tarry@example.com")
	testkit.Same(t, err, nil)
	for i, title := range []string{"=?utf-8?q?Pay_5=3F?=", "Pay =?utf-8?b?NQ==?= " + strings.Repeat("€😀 x", 100)} {
		testkit.Same(t, m.Send(t.Context(), letter(title)), nil)
		testkit.Same(t, relay.Await(t, i+1)[i].Subject, title)
	}
}
