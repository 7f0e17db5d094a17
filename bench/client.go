package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"
)

const answerTimeout = 2 * time.Minute

// The empty User-Agent keeps net/http from sending its own.
var plainHeader = http.Header{"Content-Type": {"application/json"}, "User-Agent": {""}}

func newTransport(clients int) *http.Transport {
	return &http.Transport{
		MaxIdleConnsPerHost:   2 * clients,
		DisableCompression:    true,
		ResponseHeaderTimeout: answerTimeout,
	}
}

// client makes one request at a time. An answer is good until its next request.
type client struct {
	ctx       context.Context
	transport *http.Transport
	answer    bytes.Buffer
}

func (c *client) get(url string, header http.Header) ([]byte, error) {
	return c.send(http.MethodGet, url, header, nil)
}

func (c *client) post(url string, header http.Header, body []byte) ([]byte, error) {
	return c.send(http.MethodPost, url, header, body)
}

func (c *client) send(method, url string, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(c.ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, url, err)
	}
	defer response.Body.Close()
	c.answer.Reset()
	if _, err := c.answer.ReadFrom(response.Body); err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, url, err)
	}
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s %s: %s: %.500s", method, url, response.Status, c.answer.Bytes())
	}
	return c.answer.Bytes(), nil
}

// stringAfter returns the text from a marker to the next quote, and what
// follows. Decoding whole answers would take processor time from the server.
func stringAfter(answer []byte, marker string) (value string, rest []byte, err error) {
	_, rest, _ = bytes.Cut(answer, []byte(marker))
	text, rest, found := bytes.Cut(rest, []byte(`"`))
	if !found {
		return "", nil, fmt.Errorf("no %s in the answer %.500s", marker, answer)
	}
	return string(text), rest, nil
}
