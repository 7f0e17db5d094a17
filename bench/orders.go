package main

import (
	"fmt"
	"sync/atomic"
	"time"
)

var ordersMade atomic.Int64

// Keys sort in the order they were made, so that inserts append.
func newOrderKey() string { return fmt.Sprintf("%010d", ordersMade.Add(1)) }

// waitOrder is an order.Wait, written by hand as Tarry's requests are.
func waitOrder(key string, callbacks int, data []byte) []byte {
	request := fmt.Appendf(make([]byte, 0, 64+len(data)), `{"key":"%s","callbacks":%d`, key, callbacks)
	if data != nil {
		request = append(append(request, `,"data":`...), data...)
	}
	return append(request, '}')
}

// timerOrder is an order.Timer.
func timerOrder(due time.Time, resumeURL string, data []byte) []byte {
	return fmt.Appendf(nil, `{"dueUnixMs":%d,"url":%q,"data":%s}`, due.UnixMilli(), resumeURL, data)
}
