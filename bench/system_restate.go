package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// It ends in the invoker's table, which forManyWaits adds to.
const restateConfig = `base-dir = %q
node-name = "bench"
listen-mode = "tcp"
bind-address = "` + restateNodeAddress + `"
advertised-address = "http://` + restateNodeAddress + `"
default-num-partitions = 1
disable-telemetry = true
log-filter = "warn"

[admin]
bind-address = "` + restateAdminAddress + `"

[ingress]
bind-address = "` + serverAddress + `"

[worker.invoker]
inactivity-timeout = "1s"
`

func (s *system) startRestate(c *client, programs programDir, tuned tuning) error {
	// Restate looks for a new release at each start, and has no switch for that.
	if err := requireIsolation(); err != nil {
		return err
	}
	s.storeDir = filepath.Join(s.dir, "data")
	s.isLog = func(path string) bool { return strings.Contains(path, "/log-store/") }
	config := fmt.Sprintf(restateConfig, s.storeDir)
	if tuned == forManyWaits {
		config += "concurrent-invocations-limit = 128\n"
	}
	configPath := filepath.Join(s.dir, "restate.toml")
	if err := os.WriteFile(configPath, []byte(config), 0o600); err != nil {
		return err
	}

	api := &restateAPI{}
	s.api = api
	s.app = s.newProcess(programs, "restateapp", "-listen", restateAppAddress, "-streaming="+strconv.FormatBool(tuned == forShortWaits))
	s.app.stdout = api
	if err := s.app.start(); err != nil {
		return err
	}
	s.readyURL = serverURL + "/restate/health"
	s.server = s.newProcess(programs, "restate-server", "--no-logo", "--config-file", configPath)
	if err := s.startServer(c); err != nil {
		return err
	}
	err := s.retry(c, func() error {
		_, err := c.post("http://"+restateAdminAddress+"/deployments", plainHeader, []byte(`{"uri":"http://`+restateAppAddress+`"}`))
		return err
	})
	if err != nil {
		return err
	}
	// The ingress learns of the service, and the partition gets a leader, a little later.
	return s.retry(c, func() error {
		_, err := c.post(serverURL+"/Waits/wait", plainHeader, waitOrder(newOrderKey(), 0, nil))
		return err
	})
}

type restateAPI struct {
	awaited  sync.Map // an order's key, to the channel for its awakeables' ids
	unparsed []byte
}

// Write takes the service's output: lines of a key and its awakeables' ids.
func (a *restateAPI) Write(output []byte) (int, error) {
	a.unparsed = append(a.unparsed, output...)
	for {
		line, rest, whole := bytes.Cut(a.unparsed, []byte("\n"))
		if !whole {
			return len(output), nil
		}
		key, ids, _ := strings.Cut(string(line), " ")
		// A replay prints its line again, when nobody awaits it.
		if announced, ok := a.awaited.LoadAndDelete(key); ok {
			announced.(chan string) <- ids
		}
		a.unparsed = rest
	}
}

func (a *restateAPI) createWait(c *client, callbacks int, data []byte) (ticket, error) {
	key, announced := newOrderKey(), make(chan string, 1)
	a.awaited.Store(key, announced)
	accepted, err := c.post(serverURL+"/Waits/wait/send", plainHeader, waitOrder(key, callbacks, data))
	if err != nil {
		return ticket{}, err
	}
	invocation, _, err := stringAfter(accepted, `"invocationId":"`)
	if err != nil {
		return ticket{}, err
	}
	select {
	case ids := <-announced:
		urls := strings.Fields(ids)
		for party, id := range urls {
			urls[party] = serverURL + "/restate/awakeables/" + id + "/resolve"
		}
		resultURL := serverURL + "/restate/invocation/" + invocation + "/attach"
		return ticket{callbackURLs: urls, resultURL: resultURL, resultHeader: plainHeader}, nil
	case <-time.After(answerTimeout):
		return ticket{}, errors.New("the service was never invoked")
	case <-c.ctx.Done():
		return ticket{}, c.ctx.Err()
	}
}

func (*restateAPI) createTimer(c *client, due time.Time, resumeURL string, data []byte) error {
	_, err := c.post(serverURL+"/Waits/timer/send", plainHeader, timerOrder(due, resumeURL, data))
	return err
}
