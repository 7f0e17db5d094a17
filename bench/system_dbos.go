package main

import (
	"strconv"
	"time"
)

func (s *system) startDBOS(c *client, programs programDir) error {
	database, err := s.startPostgres()
	if err != nil {
		return err
	}
	s.api = dbosAPI{}
	s.readyURL = serverURL + "/readyz"
	s.server = s.newProcess(programs, "dbosapp", "-listen", serverAddress, "-postgres", database)
	return s.startServer(c)
}

type dbosAPI struct{}

func (dbosAPI) createWait(c *client, callbacks int, data []byte) (ticket, error) {
	key := newOrderKey()
	waitURL := serverURL + "/waits/" + key
	urls := make([]string, callbacks)
	for party := range urls {
		urls[party] = waitURL + "/" + strconv.Itoa(party)
	}
	_, err := c.post(serverURL+"/waits", plainHeader, waitOrder(key, callbacks, data))
	return ticket{callbackURLs: urls, resultURL: waitURL, resultHeader: plainHeader}, err
}

func (dbosAPI) createTimer(c *client, due time.Time, resumeURL string, data []byte) error {
	_, err := c.post(serverURL+"/timers", plainHeader, timerOrder(due, resumeURL, data))
	return err
}
