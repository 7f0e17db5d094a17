package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/wait"
)

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "bench/*.md"} {
		paths, _ := filepath.Glob(filepath.Join("..", pattern))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			testkit.Same(t, err, nil)
			texts[path] = string(text)
		}
	}
	return texts
}

func blocks(text, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// readmeBlock returns the one example in the README that has a phrase.
func readmeBlock(t *testing.T, language, phrase string) string {
	t.Helper()
	for _, block := range blocks(pages(t)[filepath.Join("..", "README.md")], language) {
		if strings.Contains(block, phrase) {
			return block
		}
	}
	t.Fatalf("the README has no example with %q", phrase)
	return ""
}

func TestTheREADMEWorksAsWritten(t *testing.T) {
	t.Parallel()
	s, hook := testkit.NewServer(t), testkit.NewReceiver(t)
	// The test is no terminal, so it asks for the URLs.
	waiting := startScript(t, s.ClientEnv(), strings.TrimSpace(readmeBlock(t, "sh", "--for alice,bob --timeout"))+" --show-urls")
	urls := strings.NewReplacer("ALICES_URL", waiting.says(callbackURL), "BOBS_URL", waiting.says(callbackURL))
	startScript(t, s.ClientEnv(), urls.Replace(readmeBlock(t, "sh", "ALICES_URL"))).exits(0)
	testkit.Same(t, strings.Count(waiting.exits(0), `"ok"`), 2)

	gate := startScript(t, append(s.ClientEnv(), "HOOK="+hook.URL), strings.Replace(readmeBlock(t, "sh", "./deploy.sh"), "./deploy.sh", "echo deployed", 1))
	for _, link := range []string{linkIn(hook.Next()), linkIn(hook.Next())} {
		s.Answer(link, approved).Is(200)
	}
	testkit.Same(t, strings.HasSuffix(gate.exits(0), "deployed\n"), true)

	owner := testkit.NewReceiver(t)
	here := strings.NewReplacer("http://127.0.0.1:8277", s.URL, "http://127.0.0.1:3000", owner.URL)
	startScript(t, s.ClientEnv(), here.Replace(readmeBlock(t, "sh", "/v1/waits"))).exits(0)
	s.Advance(15 * time.Minute)
	testkit.Same(t, string(testkit.Reply{T: t, Body: string(owner.Next().Body)}.Wait().Data), `{"order":42}`)

	file := filepath.Join(t.TempDir(), "pay.yaml")
	testkit.Same(t, os.WriteFile(file, []byte(readmeBlock(t, "yaml", "id: pay")), 0o600), nil)
	run := testkit.Reply{T: t, Body: startScript(t, s.ClientEnv(), fmt.Sprintf("tarry run %q --dry-run --json", file)).exits(0)}.Run()
	testkit.Same(t, len(run.Steps), 3)
}

func TestEveryRequestAndFlowInTheDocsIsValid(t *testing.T) {
	requests, flows := 0, 0
	for path, text := range pages(t) {
		for _, block := range blocks(text, "json") {
			var fields map[string]any
			err := json.Unmarshal([]byte(block), &fields)
			if isAnswer := fields["id"] != nil || fields["type"] != nil || fields["status"] != nil; err == nil && !isAnswer {
				_, err = wait.Parse([]byte(block), time.Now())
				requests++
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", path, err, block)
			}
		}
		for _, block := range blocks(text, "yaml") {
			if strings.HasPrefix(block, "steps:") || strings.Contains(block, "\nsteps:") {
				if _, err := flow.Parse([]byte(block)); err != nil {
					t.Errorf("%s: %v\n%s", path, err, block)
				}
				flows++
			}
		}
	}
	testkit.Same(t, []bool{requests >= 4, flows >= 3}, []bool{true, true})
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	all := pages(t)
	anchorOf := func(heading string) string {
		return strings.ReplaceAll(regexp.MustCompile(`[^a-z0-9 -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	}
	for path, text := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			found := err == nil && link[2] == ""
			for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(all[target], -1) {
				found = found || anchorOf(heading[1]) == link[2]
			}
			if !found {
				t.Errorf("%s: %s leads nowhere", path, link[0])
			}
		}
	}
}
