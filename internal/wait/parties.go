package wait

import (
	"fmt"
	"net/mail"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// DefaultParty is the one party of a wait that names none.
const DefaultParty = "default"

func (s *Spec) readParties(list []byte) error {
	if list == nil {
		s.Parties = []string{DefaultParty}
		return nil
	}
	places := map[string]int{}
	for raw := range jsonio.Elements(list) {
		place := len(s.Parties)
		if place == MaxParties {
			return problem.Invalid("callbacks", "has more than %d entries", MaxParties)
		}
		field := fmt.Sprintf("callbacks[%d]", place)
		party, err := readParty(field, raw)
		if err != nil {
			return err
		}
		if first, taken := places[party.Name]; taken {
			return problem.Invalid(field, "%s is already the name of callbacks[%d]; names must be unique", problem.Quote(party.Name), first)
		}
		places[party.Name] = place
		s.Parties = append(s.Parties, party.Name)
		if strings.Contains(party.QueryValue, "&") {
			s.OnePair = s.OnePair.With(place)
		}
		if party.Email != "" {
			if s.Emails == nil {
				s.Emails = map[int]string{}
			}
			s.Emails[place] = party.Email
		}
	}
	if len(s.Parties) == 0 {
		return problem.Invalid("callbacks", "is an empty list, so nobody could answer; name from 1 to %d parties", MaxParties)
	}
	return nil
}

// readParty returns a party whose Name is always set.
func readParty(field string, raw []byte) (party tarry.Callback, err error) {
	const forms = `a name, {"name", "email"} or {"queryParam", "queryValue"}`
	if name, ok := jsonio.String(raw); ok {
		return tarry.Callback{Name: name}, CheckName(field, name)
	}
	if raw[0] != '{' {
		return party, problem.Invalid(field, "must be %s, not %s", forms, jsonio.Describe(raw))
	}
	parts := map[string]*string{"name": &party.Name, "email": &party.Email, "queryParam": &party.QueryParam, "queryValue": &party.QueryValue}
	for name, value := range jsonio.Members(raw) {
		part := parts[name]
		if part == nil {
			return party, problem.Invalid(field, "%s %s", problem.Quote(name), jsonio.UnknownName(name, "field", []string{"name", "email", "queryParam", "queryValue"}))
		}
		text, isText := jsonio.String(value)
		if !isText && name == "queryValue" && isNumber(value) { // ids in a dynamic list are often numbers
			text, isText = string(value), true
		}
		if !isText {
			return party, problem.Invalid(field+"."+name, "must be a string, not %s", jsonio.Describe(value))
		}
		if err := CheckName(field+"."+name, text); err != nil {
			return party, err
		}
		*part = text
	}

	if party.Email != "" {
		address, err := mail.ParseAddress(party.Email)
		if err != nil {
			return party, problem.Invalid(field+".email", "%s is not one mail address, such as ann@example.com", problem.Quote(party.Email))
		}
		party.Email = strings.Trim((&mail.Address{Address: address.Address}).String(), "<>")
	}
	paired := party.QueryParam + "=" + party.QueryValue
	switch {
	case (party.QueryParam == "") != (party.QueryValue == ""):
		return party, problem.Invalid(field, "needs both queryParam and queryValue")
	case strings.ContainsAny(party.QueryParam, "=&"):
		return party, problem.Invalid(field+".queryParam", `%s cannot hold "=" or "&"`, problem.Quote(party.QueryParam))
	case party.QueryParam != "" && party.Name != "" && party.Name != paired:
		return party, problem.Invalid(field, "has two names, %s and %s; give name, or queryParam and queryValue", problem.Quote(party.Name), problem.Quote(paired))
	case party.QueryParam != "":
		party.Name = paired
	case party.Name == "" && party.Email == "":
		return party, problem.Invalid(field, "must be %s", forms)
	case party.Name == "":
		party.Name = party.Email
	}
	return party, CheckName(field, party.Name)
}

func isNumber(raw []byte) bool { return raw[0] == '-' || (raw[0] >= '0' && raw[0] <= '9') }

// CheckName checks a party's name, a label's key or an idempotency key.
func CheckName(field, name string) error {
	if strings.TrimSpace(name) == "" {
		return problem.Invalid(field, "is empty")
	}
	return checkLine(field, name)
}

func checkLine(field, text string) error {
	switch {
	case utf8.RuneCountInString(text) > MaxNameRunes:
		return problem.Invalid(field, "%s is longer than %d characters", problem.Quote(text), MaxNameRunes)
	case strings.ContainsFunc(text, unicode.IsControl), !utf8.ValidString(text):
		return problem.Invalid(field, "%s has a control character, such as a line break or a tab, which is not allowed", problem.Quote(text))
	}
	return nil
}

// CheckLabels checks the labels of a request or a filter.
func CheckLabels(labels map[string]string) error {
	if len(labels) > MaxLabels {
		return problem.Invalid("labels", "has %d pairs; the most is %d", len(labels), MaxLabels)
	}
	for key, value := range labels {
		if err := CheckName("labels", key); err != nil {
			return err
		}
		if strings.Contains(key, "=") {
			return problem.Invalid("labels", `the key %s cannot hold "=", which separates it from the value in a filter`, problem.Quote(key))
		}
		if err := checkLine("labels."+key, value); err != nil {
			return err
		}
	}
	return nil
}
