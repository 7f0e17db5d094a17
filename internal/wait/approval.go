package wait

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// The names and decisions that every approval's answer has.
const (
	DecisionField = "decision"
	CommentField  = "comment"
	Approved      = "approved"
	Rejected      = "rejected"
)

const (
	maxFields  = 100
	maxOptions = 1000
)

var fieldTypes = []tarry.FieldType{tarry.FieldText, tarry.FieldTextarea, tarry.FieldNumber, tarry.FieldSelect, tarry.FieldCheckbox}

// checkApproval also fills in each field's type and cleans its default.
func checkApproval(approval *tarry.Approval, bodyLimit int) error {
	approval.Title = strings.Join(strings.Fields(approval.Title), " ")
	if err := checkLine("approval.title", approval.Title); err != nil {
		return err
	}
	if len(approval.Fields) > maxFields {
		return problem.Invalid("approval.fields", "has %d entries; the most is %d", len(approval.Fields), maxFields)
	}
	const roomForComment = 4 << 10
	taken, formBytes := []string{DecisionField, CommentField}, roomForComment
	for i := range approval.Fields {
		field, path := &approval.Fields[i], fmt.Sprintf("approval.fields[%d]", i)
		if slices.Contains(taken, field.Name) {
			return problem.Invalid(path+".name", "%s is taken; names must be unique, and every answer has decision and comment", problem.Quote(field.Name))
		}
		taken = append(taken, field.Name)
		if err := checkField(path, field); err != nil {
			return err
		}
		draft, _ := jsonio.String(field.Default)
		if formBytes += len(url.QueryEscape(field.Name + strings.ReplaceAll(draft, "\n", "\r\n"))); formBytes > bodyLimit {
			return problem.Invalid(path, "makes the form larger than the %d bytes that each party may send; shorten its default, or have fewer parties", bodyLimit)
		}
	}
	return nil
}

func checkField(path string, field *tarry.Field) error {
	if err := CheckName(path+".name", field.Name); err != nil {
		return err
	}
	if err := checkLine(path+".label", field.Label); err != nil {
		return err
	}
	if field.Type == "" {
		field.Type = tarry.FieldText
	}
	switch isSelect := field.Type == tarry.FieldSelect; {
	case !slices.Contains(fieldTypes, field.Type):
		return problem.Invalid(path+".type", "is %s; it must be text, textarea, number, select or checkbox", problem.Quote(string(field.Type)))
	case isSelect && (len(field.Options) == 0 || len(field.Options) > maxOptions):
		return problem.Invalid(path+".options", "must list from 1 to %d choices", maxOptions)
	case !isSelect && len(field.Options) > 0:
		return problem.Invalid(path+".options", `belongs only to the type "select"`)
	}
	for i, option := range field.Options {
		if err := CheckName(fmt.Sprintf("%s.options[%d]", path, i), option); err != nil {
			return err
		}
	}
	if field.Default == nil {
		return nil
	}
	clean, fault := cleanValue(field, field.Default, false)
	if fault != "" {
		return problem.Invalid(path+".default", "%s", fault)
	}
	// A one-line control would drop the line breaks when the page is sent back.
	if text, _ := jsonio.String(clean); field.Type == tarry.FieldText && strings.ContainsAny(text, "\r\n") {
		return problem.Invalid(path+".default", `has a line break; use the type "textarea"`)
	}
	field.Default = clean
	return nil
}

// judgeApproval checks an answer, and replaces the call's body with its clean
// form: the decision in lower case, and each field in its own type.
func judgeApproval(approval *tarry.Approval, call *Call) (Vote, error) {
	const needsDecision = `must be "approved" or "rejected"`
	if call.Body.JSON[0] != '{' {
		return 0, problem.Invalid(DecisionField, `is missing; send an object such as {"decision": "approved"}`)
	}
	fields := append([]tarry.Field{{Name: CommentField, Type: tarry.FieldTextarea}}, approval.Fields...)
	names := []string{DecisionField}
	for _, field := range fields {
		names = append(names, field.Name)
	}
	sent := map[string][]byte{}
	for name, value := range jsonio.Members(call.Body.JSON) {
		if !slices.Contains(names, name) {
			return 0, problem.Invalid(strings.Trim(problem.Quote(name), `"`), "%s", jsonio.UnknownName(name, "field", names))
		}
		if sent[name] != nil {
			return 0, problem.Invalid(name, "is given twice")
		}
		sent[name] = value
	}

	var faults []tarry.FieldError
	decision, _ := jsonio.String(sent[DecisionField])
	decision = strings.ToLower(strings.TrimSpace(decision))
	switch {
	case sent[DecisionField] == nil:
		faults = append(faults, tarry.FieldError{Field: DecisionField, Message: "is missing; it " + needsDecision})
	case decision != Approved && decision != Rejected:
		faults = append(faults, tarry.FieldError{Field: DecisionField, Message: needsDecision + ", not " + jsonio.Describe(sent[DecisionField])})
	}

	answer := jsonio.AppendString([]byte(`{"decision":`), decision)
	for i := range fields {
		field := &fields[i]
		value, fault := answerValue(field, sent[field.Name], call.Body.Form, decision == Approved)
		switch {
		case fault != "":
			faults = append(faults, tarry.FieldError{Field: field.Name, Message: fault})
		case value != nil && (field.Name != CommentField || string(value) != `""`):
			answer = append(append(jsonio.AppendString(append(answer, ','), field.Name), ':'), value...)
		}
	}
	if faults != nil {
		return 0, problem.InvalidFields(faults...)
	}
	call.Body = body.Decoded{JSON: append(answer, '}')}
	if decision == Rejected {
		return No, nil
	}
	return Yes, nil
}

// answerValue returns nil for a field that stays out of the answer.
func answerValue(field *tarry.Field, sent []byte, isForm, isYes bool) (value []byte, fault string) {
	switch {
	case sent != nil:
		value, fault = cleanValue(field, sent, isForm)
	case isForm && field.Type == tarry.FieldCheckbox: // a browser leaves out a box that is not ticked
		value = []byte("false")
	case isYes:
		value = field.Default
	}
	if fault != "" || !isYes || !field.Required {
		return value, fault
	}
	if field.Type == tarry.FieldCheckbox && string(value) != "true" {
		return nil, "must be ticked to approve"
	}
	if text, isText := jsonio.String(value); value == nil || (isText && strings.TrimSpace(text) == "") {
		return nil, "is required to approve"
	}
	return value, ""
}

var typedNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(-)|\+)?0*(\d*)(?:(\.\d+)|\.)?([eE][-+]?\d+)?$`)
})

// cleanValue returns a value in its field's own type, and nil for no value.
func cleanValue(field *tarry.Field, raw []byte, isForm bool) (value []byte, fault string) {
	text, isText := jsonio.String(raw)
	trimmed := strings.TrimSpace(text)
	isWords := field.Type == tarry.FieldText || field.Type == tarry.FieldTextarea
	switch {
	case string(raw) == "null", isText && trimmed == "" && !isWords:
		return nil, ""
	case isWords && !isText:
		return nil, "must be text, not " + jsonio.Describe(raw)
	case isWords && isForm: // browsers send every line break as CRLF
		return jsonio.AppendString(nil, strings.ReplaceAll(text, "\r\n", "\n")), ""
	case isWords:
		return raw, ""
	case field.Type == tarry.FieldSelect:
		if !isText || !slices.Contains(field.Options, text) {
			return nil, "must be one of: " + strings.Join(field.Options, ", ")
		}
		return raw, ""
	case field.Type == tarry.FieldNumber:
		return cleanNumber(raw, trimmed)
	}
	if !isText {
		trimmed = string(raw)
	}
	switch strings.ToLower(trimmed) {
	case "true", "on", "yes", "1":
		return []byte("true"), ""
	case "false", "off", "no", "0":
		return []byte("false"), ""
	}
	return nil, "must be true or false, not " + jsonio.Describe(raw)
}

// cleanNumber keeps the digits as they were typed.
func cleanNumber(raw []byte, typed string) (value []byte, fault string) {
	if isNumber(raw) {
		return raw, ""
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(typed), "e")
	parts := typedNumber().FindStringSubmatch(typed)
	if parts == nil || !strings.ContainsAny(mantissa, "0123456789") {
		return nil, "must be a number such as 1250.50, with a point for decimals and no commas"
	}
	sign, whole, fraction, exponent := parts[1], parts[2], parts[3], parts[4]
	if whole == "" {
		whole = "0"
	}
	return []byte(sign + whole + fraction + exponent), ""
}

// ApprovalTitle is what heads an approval's page and mail.
func ApprovalTitle(approval *tarry.Approval) string {
	return cmp.Or(approval.Title, "Your approval is requested")
}
