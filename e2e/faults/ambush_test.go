//go:build unix

package faults

import (
	"sync"
	"testing"
	"time"
)

// patience bounds each wait for a condition. It says nothing about speed.
const patience = 2 * time.Minute

// ambush lets a fault strike at an exact moment, which chance would mostly miss.
type ambush[T any] struct {
	once    sync.Once
	moments chan moment[T]
}

type moment[T any] struct {
	subject T
	over    chan struct{}
}

func (a *ambush[T]) channel() chan moment[T] {
	a.once.Do(func() { a.moments = make(chan moment[T]) })
	return a.moments
}

// offer holds its caller for as long as a fault that lies in wait takes to strike.
func (a *ambush[T]) offer(subject T) {
	m := moment[T]{subject, make(chan struct{})}
	select {
	case a.channel() <- m:
		<-m.over
	default:
	}
}

// seize calls strike at the next moment that is offered.
func (a *ambush[T]) seize(t *testing.T, strike func(T)) {
	t.Helper()
	select {
	case m := <-a.channel():
		defer close(m.over)
		strike(m.subject)
	case <-time.After(patience):
		t.Fatal("the moment for the fault never came")
	}
}

// within reports whether a condition came true in time.
func within(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if !within(patience, holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}
