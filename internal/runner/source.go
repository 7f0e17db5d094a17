package runner

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// source implements flow.Source for one call of a stepper, or for one view.
type source struct {
	*Runner
	ctx context.Context
	run *store.Run

	called map[string]*flow.Version
	lanes  map[ids.ID]wait.Lane // of the requests that were vetted
}

func (s *source) row(path string, withOutput bool) (*flow.Row, error) {
	if !s.run.Whole {
		return s.Store.RunRow(s.ctx, s.run.ID, path, withOutput)
	}
	i, found := slices.BinarySearchFunc(s.run.Rows, path, func(row flow.Row, path string) int { return strings.Compare(row.Path, path) })
	if !found {
		return nil, nil
	}
	return &s.run.Rows[i], nil
}

func (s *source) Instance(path string) (*flow.Row, error) { return s.row(path, false) }

func (s *source) Output(path string) ([]byte, error) {
	row, err := s.row(path, true)
	if row == nil {
		return nil, err
	}
	return row.Output, err
}

func (s *source) Live(prefix, after string, limit int) ([]flow.Row, error) {
	return s.Store.LiveRows(s.ctx, s.run.ID, prefix, after, limit)
}

func (s *source) Outputs(prefix string) ([]flow.Row, error) {
	return s.Store.OutputRows(s.ctx, s.run.ID, prefix)
}

// clearedWait stands in for a wait that was cleared by force, so that its run can go on to an exit.
var clearedWait = tarry.Wait{Status: tarry.StatusCancelled, Message: "Its wait was cleared."}

func (s *source) Wait(id ids.ID, withCalls bool) ([]byte, error) {
	result, err := s.Engine.Read(s.ctx, id, withCalls)
	if problem.Is(err, http.StatusNotFound) {
		return jsonio.Marshal(&clearedWait), nil
	}
	if err != nil {
		return nil, err
	}
	head := result.Wire(wait.MaxParties)
	if !withCalls {
		return jsonio.Marshal(&head), nil
	}
	var whole bytes.Buffer
	err = result.WriteJSON(s.ctx, &whole, &head)
	return whole.Bytes(), err
}

func (s *source) Flow(name string) (*flow.Version, error) {
	if version := s.called[name]; version != nil {
		return version, nil
	}
	version, err := s.newestVersion(s.ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if s.called == nil {
		s.called = map[string]*flow.Version{}
	}
	s.called[name] = version
	return version, err
}

func (s *source) VetWait(park *flow.Park) error { return s.Courier.VetPark(s.ctx, park) }

func (s *source) VetRequest(request *flow.Request) (err error) {
	if s.lanes == nil {
		s.lanes = map[ids.ID]wait.Lane{}
	}
	s.lanes[request.ID], err = s.Courier.VetRequest(s.ctx, request)
	return err
}

func (s *source) stepper(version *flow.Version) flow.Stepper {
	now := s.Store.Now()
	return flow.Stepper{Version: version, Source: s, Now: now.Time(), NewID: func() ids.ID { return s.Store.NewID(now) }}
}
