// Package order is what the benchmark asks of the apps that stand in for Tarry
// on the other engines.
package order

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Wait asks for a wait that ends when all its callbacks have come. Its result is
// a list of their bodies, and then Data if there is any.
type Wait struct {
	Key       string          `json:"key"`
	Callbacks int             `json:"callbacks"`
	Data      json.RawMessage `json:"data,omitempty"`
}

// Result collects the answers to the wait, in order.
func (w Wait) Result(answer func(party int) (json.RawMessage, error)) ([]json.RawMessage, error) {
	result := make([]json.RawMessage, w.Callbacks, w.Callbacks+1)
	for party := range result {
		var err error
		if result[party], err = answer(party); err != nil {
			return nil, err
		}
	}
	if w.Data != nil {
		result = append(result, w.Data)
	}
	return result, nil
}

// Timer asks for Data to be posted to URL at an instant.
type Timer struct {
	DueUnixMs int64           `json:"dueUnixMs"`
	URL       string          `json:"url"`
	Data      json.RawMessage `json:"data"`
}

// Connections are kept and capped, so that a burst is not spent on dialling.
const resumeConnections = 128

var resumeClient = &http.Client{Transport: &http.Transport{
	MaxConnsPerHost:     resumeConnections,
	MaxIdleConnsPerHost: resumeConnections,
}}

// Resume sends the timer's POST. As a workflow's last act it is sent at least
// once without being a step of its own, which would cost another commit.
func (t Timer) Resume() error {
	response, err := resumeClient.Post(t.URL, "application/json", bytes.NewReader(t.Data))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("POST %s: %s", t.URL, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
