package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
)

func requestFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "duration", Usage: "complete after this `DURATION`, such as 90s, 1h30m or 3d"},
		&cli.StringFlag{Name: "until", Usage: "complete at this `INSTANT`, such as \"2027-09-01 09:00\""},
		listFlag("for", "wait for these comma-separated `NAMES`"),
		&cli.IntFlag{Name: "quorum", Usage: "complete when `N` have said yes", DefaultText: "all", Config: cli.IntegerConfig{Base: 10}},
		&cli.StringFlag{Name: "timeout", Usage: "give up at `WHEN`: a duration, an instant or never", DefaultText: "30d"},
		&cli.StringFlag{Name: "timezone", Usage: "the IANA `ZONE` of an instant without an offset", DefaultText: "UTC"},
		&cli.StringFlag{Name: "approve", Usage: "ask this `QUESTION`, on a page with Approve and Reject"},
		&cli.StringFlag{Name: "text", Usage: "the `TEXT` beneath the question"},
		&cli.BoolFlag{Name: "veto", Usage: "let the first no reject it"},
		listFlag("email", "mail a party their link: `NAME=ADDRESS`, or just the address"),
		&cli.StringFlag{Name: "notify", Usage: "send the callback URLs to this `URL`"},
		listFlag("notify-header", "a `HEADER` for --notify, as \"Name: value\""),
		&cli.StringFlag{Name: "notify-body", Usage: "your own body for --notify: `JSON` or @FILE"},
		&cli.BoolFlag{Name: "notify-each", Usage: "send one message per party", DefaultText: "with --approve"},
		&cli.StringFlag{Name: "remind", Usage: "remind those still pending at this `INTERVAL`"},
		&cli.StringFlag{Name: "resume", Usage: "send the result to this `URL`"},
		listFlag("resume-header", "a `HEADER` for --resume, as \"Name: value\""),
		&cli.StringFlag{Name: "resume-body", Usage: "your own body for --resume: `JSON` or @FILE"},
		&cli.BoolFlag{Name: "shared-url", Usage: "add one URL for all parties"},
		&cli.BoolFlag{Name: "reveal", Usage: "let parties see who is pending and what others sent"},
		&cli.StringFlag{Name: "data", Usage: "`JSON` or @FILE that comes back in the result"},
		listFlag("label", "a `KEY=VALUE` to find and cancel by"),
		&cli.StringFlag{Name: "key", Usage: "an idempotency `KEY`: the same command again joins the same wait"},
		&cli.StringFlag{Name: "file", Usage: "a whole request in a JSON `FILE`, or - for standard input; flags override it", TakesFile: true},
	}
}

// fieldOfFlag is where in a request a flag's value goes as it is.
var fieldOfFlag = map[string][]string{
	"duration":    {"duration"},
	"until":       {"until"},
	"quorum":      {"quorum"},
	"timeout":     {"timeout"},
	"timezone":    {"timezone"},
	"approve":     {"approval", "title"},
	"text":        {"approval", "text"},
	"veto":        {"approval", "veto"},
	"notify":      {"notify", "url"},
	"notify-each": {"notify", "each"},
	"remind":      {"remind"},
	"resume":      {"resume", "url"},
	"shared-url":  {"sharedUrl"},
	"reveal":      {"reveal"},
	"key":         {"idempotencyKey"},
}

// fieldOfJSONFlag is the same for the flags that hold JSON.
var fieldOfJSONFlag = map[string][]string{
	"data":        {"data"},
	"notify-body": {"notify", "body"},
	"resume-body": {"resume", "body"},
}

// field is a value, and its path in a request.
type field struct {
	path  []string
	value any
}

// readRequest lays the flags over --file. Judging the result is left to the server.
func (a *app) readRequest(ctx context.Context, cmd *cli.Command) (object, error) {
	request, path := object{}, cmd.String("file")
	if path != "" {
		raw, err := a.readJSON(ctx, path)
		if err != nil {
			return nil, err
		}
		if request, err = parseObject(raw); err != nil {
			return nil, fmt.Errorf("%s %w", inputName(path), err)
		}
	}
	if cmd.IsSet("email") && !cmd.IsSet("for") && request.has("callbacks") {
		return nil, errors.New("--email would replace the callbacks of --file; put the addresses in the file")
	}
	fields, err := a.readFields(ctx, cmd)
	if err != nil {
		return nil, err
	}
	for _, field := range fields {
		if err := request.set(field.path, field.value); err != nil {
			return nil, fmt.Errorf("%s: %w", inputName(path), err)
		}
	}
	return request, nil
}

// readFields returns what the flags say.
func (a *app) readFields(ctx context.Context, cmd *cli.Command) (fields []field, err error) {
	for flag, path := range fieldOfFlag {
		if cmd.IsSet(flag) {
			fields = append(fields, field{path, cmd.Value(flag)})
		}
	}
	for flag, path := range fieldOfJSONFlag {
		if cmd.IsSet(flag) {
			value, err := a.jsonValue(ctx, cmd, flag)
			if err != nil {
				return nil, err
			}
			fields = append(fields, field{path, value})
		}
	}
	for _, target := range []string{"notify", "resume"} {
		for _, header := range cmd.StringSlice(target + "-header") {
			name, value, _ := strings.Cut(header, ":")
			if value = strings.TrimSpace(value); value == "" {
				return nil, fmt.Errorf(`--%s-header must be "Name: value", in quotes`, target)
			}
			fields = append(fields, field{[]string{target, "headers", strings.TrimSpace(name)}, value})
		}
	}
	pairs, err := labels(cmd)
	if err != nil {
		return nil, err
	}
	for key, value := range pairs {
		fields = append(fields, field{[]string{"labels", key}, value})
	}
	callbacks, err := parties(splitCommas(cmd.StringSlice("for")...), splitCommas(cmd.StringSlice("email")...))
	if len(callbacks) > 0 {
		fields = append(fields, field{[]string{"callbacks"}, callbacks})
	}
	return fields, err
}

// parties joins --for and --email. Without --for, each address is a party.
func parties(names, emails []string) ([]tarry.Callback, error) {
	// "$A,$B" with one unset must not quietly need one approval fewer.
	if slices.Contains(names, "") {
		return nil, errors.New("--for has an empty name; is a shell variable unset, or a comma left over?")
	}
	callbacks := tarry.Names(names...)
	for _, email := range emails {
		name, address := email, email
		if i := strings.LastIndex(email, "="); i >= 0 {
			name, address = strings.TrimSpace(email[:i]), strings.TrimSpace(email[i+1:])
		}
		switch place := slices.Index(names, name); {
		case name == "" || address == "":
			return nil, fmt.Errorf("--email %q must be NAME=ADDRESS or an address; is a shell variable unset?", email)
		case len(names) == 0:
			callbacks = append(callbacks, tarry.Callback{Name: name, Email: address})
		case place < 0:
			return nil, fmt.Errorf("--email %q is for nobody in --for; say whose it is, as in --email %s", email, shellWord(names[0]+"="+address))
		case callbacks[place].Email != "":
			return nil, fmt.Errorf("--email gives %q two addresses", name)
		default:
			callbacks[place].Email = address
		}
	}
	return callbacks, nil
}

// ensureIdempotencyKey lets several calls of the client mean the same wait.
func (o object) ensureIdempotencyKey() string {
	if !o.has("idempotencyKey") {
		o["idempotencyKey"] = jsonio.Marshal(tarry.NewIdempotencyKey())
	}
	key, _ := jsonio.String(o["idempotencyKey"])
	return key
}

// tellsParties reports whether the server sends every party their URL.
func (o object) tellsParties() bool {
	if o.has("notify") {
		return true
	}
	for callback := range jsonio.Elements(o["callbacks"]) {
		if party, _ := parseObject(callback); !party.has("email") {
			return false
		}
	}
	return o.has("callbacks")
}
