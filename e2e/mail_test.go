package e2e

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

func TestMailOverTLSNeedsATrustedCertificate(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE sets the trusted certificates only on Linux")
	}
	t.Parallel()
	config, certificate := testkit.SelfSigned()
	trusted := filepath.Join(t.TempDir(), "ca.pem")
	testkit.Same(t, os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), 0o600), nil)
	relay := testkit.NewMailServer(t, config)

	p := testkit.StartProcess(t, testkit.ProcessOptions{Args: []string{"--smtp", relay.URL("smtps"), "--mail-from", "tarry@example.com"}})
	cli := startScript(t, p.ClientEnv(), `tarry wait --approve "Ship it?" --email ann@example.com --detach`)
	w := testkit.Reply{T: t, Body: cli.exits(0)}.Wait()
	testkit.Eventually(t, "the certificate is refused", func() bool {
		return strings.Contains(p.Call("GET", "/v1/waits/"+w.ID+"/history", "").Body, "failed to verify certificate")
	})

	p.Kill()
	p.Env = []string{"SSL_CERT_FILE=" + trusted}
	p.Start()
	mail := relay.Await(t, 1)[0]
	testkit.Same(t, []any{mail.To, mail.Encrypted, strings.Contains(mail.Text, w.CallbackURL)}, []any{"ann@example.com", true, true})
}
