package upgrade

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/testkit"
)

var regenerate = flag.Bool("regenerate", false, "make the kept store of the newest format again")

// These lie between the ports that testkit picks and those that Linux hands out.
var receiverAddresses = map[string]string{"sqlite": "127.0.0.1:31277", "postgres": "127.0.0.1:31278"}

func TestRegenerate(t *testing.T) {
	if !*regenerate {
		t.Skip("it needs -regenerate")
	}
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		database, dataDir := databaseName(postgresURL), t.TempDir()
		checksums, format := migrations(t, database)
		if slices.ContainsFunc(keptFormats(t), func(kept int) bool { return kept > format }) {
			t.Fatalf("a format newer than %d is kept, so this one must stay as it is", format)
		}
		made := fixture{MadeAt: time.Now().UTC().Truncate(time.Second), Receiver: receiverAddresses[database], Migrations: checksums}
		receiver := startReceiver(t, made.Receiver)
		s := startServer(t, dataDir, postgresURL, func() time.Time { return made.MadeAt })
		made.Steps = park(s, receiver)
		s.Stop()

		var script bytes.Buffer
		encoder := json.NewEncoder(&script)
		encoder.SetIndent("", " ")
		encoder.SetEscapeHTML(false)
		must(t, encoder.Encode(made))
		path := fixturePath(format, database)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path+".sql", []byte(dump(t, dataDir, postgresURL)), 0o644))
		must(t, os.WriteFile(path+".json", script.Bytes(), 0o644))
	})
}
