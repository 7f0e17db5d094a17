package main

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarry/tarry"
)

const (
	tarryKey      = "the-key-of-the-benchmark"
	callbackBase  = serverURL + "/c/"
	flowsURL      = serverURL + "/v1/flows/"
	blockUntilEnd = "?block=1m"
)

const gateFlowName = "gate"

const gateFlow = `
steps:
  - id: gate
    wait:
      timeout: 30d
  - id: reply
    set: "{{ gate.request.body }}"
`

var (
	keyedHeader    = withHeader(plainHeader, "Authorization", "Bearer "+tarryKey)
	completeMarker = []byte(`"status":"` + tarry.StatusComplete + `"`)
	// A step has a status too, but only the run has a message after it.
	runCompleteMarker = []byte(`"status":"` + tarry.RunComplete + `","message":`)
	outputField       = []byte(`"output":`)
)

func (s *system) startTarry(c *client, programs programDir, onPostgres bool) error {
	s.storeDir = filepath.Join(s.dir, "data")
	s.isLog = func(path string) bool { return strings.HasSuffix(path, "-wal") || strings.HasSuffix(path, "-shm") }
	args := []string{"serve", "--listen", serverAddress, "--data-dir", s.storeDir}
	if onPostgres {
		database, err := s.startPostgres()
		if err != nil {
			return err
		}
		args = append(args, "--postgres", database)
	}
	s.api = tarryAPI{}
	s.readyURL = serverURL + "/readyz"
	s.server = s.newProcess(programs, "tarry", args...)
	s.server.env = []string{"TARRY_API_KEY=" + tarryKey, "HOME=" + s.dir}
	return s.startServer(c)
}

type tarryAPI struct{}

func (tarryAPI) createWait(c *client, callbacks int, data []byte) (ticket, error) {
	request := append(make([]byte, 0, 64+len(data)), `{"timeout":"30d"`...)
	if callbacks > 1 {
		request = append(request, `,"callbacks":[`...)
		for party := range callbacks {
			request = append(strconv.AppendInt(append(request, `"p`...), int64(party), 10), `",`...)
		}
		request[len(request)-1] = ']'
	}
	if data != nil {
		request = append(append(request, `,"data":`...), data...)
	}
	created, err := c.post(serverURL+"/v1/waits", keyedHeader, append(request, '}'))
	if err != nil {
		return ticket{}, err
	}
	return readTicket(created, serverURL+"/v1/waits/", callbacks)
}

func (tarryAPI) createTimer(c *client, due time.Time, resumeURL string, data []byte) error {
	request := fmt.Appendf(nil, `{"until":"%s","resume":{"url":%q},"data":%s}`, tarry.Time{Time: due}, resumeURL, data)
	_, err := c.post(serverURL+"/v1/waits", keyedHeader, request)
	return err
}

func putFlow(c *client, name, file string) error {
	header := withHeader(keyedHeader, "Content-Type", "application/yaml")
	_, err := c.send(http.MethodPut, flowsURL+name, header, []byte(file))
	return err
}

// startRun starts a flow that begins with this many callbacks.
func startRun(c *client, flow string, input []byte, callbacks int) (ticket, error) {
	started, err := c.post(flowsURL+flow+"/runs", keyedHeader, slices.Concat([]byte(`{"input":`), input, []byte("}")))
	if err != nil {
		return ticket{}, err
	}
	run, err := readTicket(started, serverURL+"/v1/runs/", callbacks)
	run.resultMarker, run.payloadField = runCompleteMarker, outputField
	return run, err
}

// readTicket reads the answer to the creation of a wait or a run.
func readTicket(created []byte, resultBase string, callbacks int) (ticket, error) {
	id, _, err := stringAfter(created, `"id":"`)
	if err != nil {
		return ticket{}, err
	}
	_, rest, _ := bytes.Cut(created, []byte(`"callbackUrls":`))
	urls := make([]string, callbacks)
	for party := range urls {
		var token string
		if token, rest, err = stringAfter(rest, callbackBase); err != nil {
			return ticket{}, fmt.Errorf("too few callback URLs in %.500s", created)
		}
		urls[party] = callbackBase + token
	}
	return ticket{
		callbackURLs: urls,
		resultURL:    resultBase + id + blockUntilEnd,
		resultHeader: keyedHeader,
		resultMarker: completeMarker,
	}, nil
}

func withHeader(header http.Header, name, value string) http.Header {
	header = header.Clone()
	header.Set(name, value)
	return header
}
