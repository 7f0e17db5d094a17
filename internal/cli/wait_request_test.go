package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func requestFrom(t *testing.T, args ...string) (request object) {
	t.Helper()
	cmd := &cli.Command{Flags: requestFlags(), DisableSliceFlagSeparator: true, Action: func(ctx context.Context, cmd *cli.Command) (err error) {
		request, err = (&app{}).readRequest(ctx, cmd)
		return err
	}}
	if err := cmd.Run(t.Context(), append([]string{"wait"}, args...)); err != nil {
		t.Fatal(err)
	}
	return request
}

func TestFlagsBecomeFields(t *testing.T) {
	file := writeFile(t, `{"timeout": "1d", "approval": {"title": "Old", "fields": [{"name": "n", "default": 1.50}]}, "labels": {"a": "1"}}`)
	for want, args := range map[string][]string{
		`{}`: nil,
		`{"callbacks":[{"name":"Ann Lee"},{"name":"bob"},{"name":"cy"}],"quorum":0}`: {"--for", " Ann Lee, bob", "--for=cy", "--quorum", "0"},
		`{"labels":{"a":"1,b=2","url":"x?y=z"}}`:                                     {"--label", "a=1,b=2", "--label", "url=x?y=z"},
		`{"approval":{"text":"a\n<b>","title":"Go?","veto":true},"remind":"4h"}`:     {"--approve", "Go?", "--text", "a\n<b>", "--veto", "--remind", "4h"},
		`{"callbacks":[{"name":"a@x.example","email":"a@x.example"}]}`:               {"--email", "a@x.example"},
		`{"callbacks":[{"name":"al"},{"name":"id=7","email":"b@x.example"}]}`:        {"--for", "al,id=7", "--email", "id=7=b@x.example"},
		`{"data":{"z":8202522731445525542,"a":1.0},"reveal":true,"sharedUrl":true}`:  {"--data", `{"z": 8202522731445525542, "a": 1.0}`, "--reveal", "--shared-url"},
		`{"data":[1]}`: {"--data", "@" + writeFile(t, "[1]\n")},
		`{"resume":{"headers":{"Accept":"a, b","X-At":"09:00"},"url":"u"}}`:                                                {"--resume", "u", "--resume-header", "Accept: a, b", "--resume-header", "X-At:09:00"},
		`{"approval":{"fields":[{"name":"n","default":1.50}],"title":"New"},"labels":{"a":"1","b":"2"},"timeout":"never"}`: {"--approve", "New", "--file", file, "--label", "b=2", "--timeout", "never"},
	} {
		equal(t, strings.Join(args, " "), string(requestFrom(t, args...).encode()), want)
	}
}

func TestTellsParties(t *testing.T) {
	equal(t, "all by mail", requestFrom(t, "--email", "a@x.example, b@x.example").tellsParties(), true)
	equal(t, "one of two by mail", requestFrom(t, "--for", "a,b", "--email", "a=a@x.example").tellsParties(), false)
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	newBench(t)
	const request = "{\r\n  \"duration\": \"1ms\",\r\n  \"data\": [\"é<\", 8202522731445525542]\r\n}\r\n"
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(request))
	for _, content := range []string{request, "\uFEFF" + request, utf16} {
		fromFile := succeed(t, "wait", "--file", writeFile(t, content))
		fromStdin := surroundings{stdin: strings.NewReader(content)}.start(t, "wait", "--file", "-").exits(0)
		contains(t, fromFile.stdout.String(), `"é<"`, "8202522731445525542")
		contains(t, fromStdin.stdout.String(), `"é<"`, "8202522731445525542")
	}
}

func TestSignalWhileReadingStandardInput(t *testing.T) {
	newBench(t)
	silent, writer := io.Pipe()
	defer writer.Close()
	wait := surroundings{stdin: silent}.start(t, "wait", "--file", "-")
	wait.signal()
	contains(t, wait.exits(1).stderr.String(), "interrupted")
}

func TestNotifyFlagsReachTheReceiver(t *testing.T) {
	newBench(t)
	receiver := testkit.NewReceiver(t)
	wait := printed[tarry.Wait](succeed(t, "wait", "--detach", "--for", "alice", "--notify", receiver.URL, "--notify-each",
		"--notify-header", "Authorization: Bearer abc", "--notify-body", `{"text": "{{ $party }} {{ $callbackUrl }}"}`))
	sent := receiver.Next()
	equal(t, "header", sent.Header.Get("Authorization"), "Bearer abc")
	equal(t, "body", string(sent.Body), `{"text":"alice `+wait.CallbackURL+`"}`)
}

func TestBadRequestsParkNothing(t *testing.T) {
	b := newBench(t)
	for message, args := range map[string][]string{
		"--for is empty":                             {"--for", ""},
		"--timeout is empty":                         {"--timeout", " "},
		"--file is empty":                            {"--file="},
		"--for has an empty name":                    {"--for", "alice,"},
		"--approve has no value":                     {"--approve", "--veto"},
		"flag needs an argument":                     {"--key"},
		"--notify can be given only once":            {"--notify", "a", "--notify", "b"},
		"--quorum can be given only once":            {"--for", "a,b", "--quorum", "2", "--quorum", "1"},
		`--quorum must be a whole number, not "two"`: {"--quorum", "two"},
		`--veto must be true or false, not "no"`:     {"--veto=no"},
		"labels must hold a JSON object":             {"--file", writeFile(t, `{"labels": ["a"]}`), "--label", "b=2"},
		`gives "veto" twice`:                         {"--file", writeFile(t, `{"approval": {"veto": true, "veto": false}}`), "--approve", "Go?"},
		`unexpected argument "v2?"`:                  {"--approve", "Deploy", "v2?"},
		"did you mean --timeout?":                    {"--timout", "1h"},
		"must be KEY=VALUE":                          {"--label", "team"},
		"a label has one value":                      {"--label", "a=1", "--label", "a=2"},
		"is for nobody in --for":                     {"--for", "alice", "--email", "alice@x.example"},
		"must be NAME=ADDRESS":                       {"--email", "alice="},
		"two addresses":                              {"--for", "a", "--email", "a=1@x.example,a=2@x.example"},
		"would replace the callbacks":                {"--file", writeFile(t, `{"callbacks": ["a"]}`), "--email", "b@x.example"},
		`--notify-header must be "Name: valu`:        {"--notify-header", "X-Key: "},
		"--data must be JSON":                        {"--data", "hello"},
		"file.json is empty":                         {"--file", writeFile(t, "\r\n")},
		"is not valid JSON":                          {"--file", writeFile(t, `{"a": 1,}`)},
		`gives "timeout" twice`:                      {"--file", writeFile(t, `{"timeout": "1h", "timeout": "1d"}`)},
		"must hold a JSON object":                    {"--file", writeFile(t, `[]`)},
		"timout: is not a known field":               {"--file", writeFile(t, `{"timout": "1h"}`)},
		"quorum":                                     {"--for", "a,b", "--quorum", "0"},
		"duration":                                   {"--duration", "15"},
	} {
		fail(t, message, append([]string{"wait", "--detach"}, args...)...)
	}
	equal(t, "waits", len(b.waits()), 0)
}

func TestAnUnquotedHeaderIsNotRepeated(t *testing.T) {
	newBench(t)
	for _, flag := range []string{"--notify-header", "--resume-header"} {
		said := start(t, "wait", flag, "X-Key:", "hunter2").exits(exitError).stderr.String()
		contains(t, said, "in quotes")
		lacks(t, said, "hunter2")
	}
}
