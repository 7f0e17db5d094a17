package flow

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
)

func (x *execution) beginWait(i *instance) error {
	i.Wait = x.NewID() // its notify may name it
	park, err := x.planWait(i)
	if err != nil {
		i.Wait = 0
		return err
	}
	x.changes.Park = append(x.changes.Park, *park)
	i.status = tarry.StepWaiting
	if len(i.step.Blocks) > 0 {
		ask := i.step.Blocks[0]
		x.keepParties(i, park.Plan.Spec.Parties)
		i.Asking = true
		x.enter(doStart, ask, i.prefix(ask), i.In)
	}
	return nil
}

func (x *execution) planWait(i *instance) (*Park, error) {
	raw, slots, err := x.settings(i)
	if err != nil {
		return nil, err
	}
	if err := slots.CheckOrigin("wait.notify.url"); err != nil {
		return nil, err
	}
	plan, err := readWait(raw, slots.AddressesParty(), x.Now)
	if err != nil {
		return nil, err
	}
	plan.Run = x.header().ID
	park := &Park{ID: i.Wait, Path: i.path, Plan: plan, Slots: *slots}
	return park, refusal(x.Source.VetWait(park))
}

// A wait's parties are kept in buckets by name, so that an ask which loops over
// thousands finds each one's place without reading them all.
const partiesPerBucket = 32

func bucketCount(parties int) int { return (parties + partiesPerBucket - 1) / partiesPerBucket }

func bucketOf(name string, parties int) int {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return int(hash.Sum32()>>1) % bucketCount(parties)
}

func (x *execution) keepParties(i *instance, names []string) {
	i.Parties = len(names)
	buckets := make([][]byte, bucketCount(len(names)))
	for n := range buckets {
		buckets[n] = []byte("{")
	}
	for place, name := range names {
		n := bucketOf(name, len(names))
		buckets[n] = strconv.AppendInt(expr.AppendKey(buckets[n], name), int64(place), 10)
	}
	for n, bucket := range buckets {
		x.keep(i.bucketPath(n), nil, append(bucket, '}'))
	}
}

func (x *execution) placeOf(i *instance, name string) (place int, ok bool) {
	if i.Parties == 0 {
		return 0, false
	}
	bucket := x.payload(ref{At: i.bucketPath(bucketOf(name, i.Parties))})
	place, err := strconv.Atoi(string(jsonio.Child(bucket, name)))
	return place, err == nil
}

// exitOf returns what the end of a wait, a request or a called run is to its step.
func exitOf(status tarry.Status) tarry.StepStatus {
	switch status {
	case tarry.StatusComplete, tarry.StatusTimeout, tarry.StatusRejected, tarry.StatusCancelled, tarry.StatusWaiting:
		return tarry.StepStatus(status)
	default:
		return tarry.StepError
	}
}

func (x *execution) waitEnded(i *instance, w Wake) {
	if i.live() && i.Outcome == "" && w.Status.Ended() {
		x.touch(i.path)
		i.status, i.Outcome, i.Unsimulated = tarry.StepRunning, exitOf(w.Status), w.unsimulated
		x.settleWait(i)
	}
}

// settleWait ends the step once both its wait and its ask have ended. A wait that
// was not met cuts its ask short, or the run could go on while its no lay unheard.
func (x *execution) settleWait(i *instance) {
	if i.Outcome != "" && i.Outcome != tarry.StepComplete && i.Asking {
		i.Asking = false
		x.abandonUnder(i.prefix(i.step.Blocks[0]))
	}
	if i.Outcome == "" || i.Asking {
		return
	}
	result := outcome{Status: i.Outcome}
	if i.Outcome != tarry.StepComplete {
		result.Message = x.waitMessage(i.Wait)
	}
	x.settle(i, result)
}

func (x *execution) waitMessage(id ids.ID) string {
	raw := x.waitJSON(id, false)
	text := func(name string) string { return expr.Text(jsonio.Child(raw, name)) }
	return strings.TrimSpace(text("message") + " " + text("reason") + text("error"))
}

// storedOutcome says how a step's wait stands, even if its wake-up is still to come.
func (x *execution) storedOutcome(i *instance) tarry.StepStatus {
	if i.Wait == 0 || slices.ContainsFunc(x.changes.Park, func(park Park) bool { return park.ID == i.Wait }) {
		return tarry.StepWaiting
	}
	return exitOf(tarry.Status(expr.Text(jsonio.Child(x.waitJSON(i.Wait, false), "status"))))
}

// askFailed takes the ask's exit, unless the wait has already ended unmet: the
// handler of another exit must not carry the run past a no.
func (x *execution) askFailed(i *instance, e exit) {
	switch stored := x.storedOutcome(i); stored {
	case tarry.StepTimeout, tarry.StepRejected, tarry.StepCancelled:
		i.Outcome = stored
		x.settle(i, outcome{Status: stored, Message: x.waitMessage(i.Wait)})
	default:
		x.takeExit(i, e, nil)
	}
}

func (x *execution) cancelWait(i *instance) {
	switch {
	case i.Wait == 0, i.Outcome != "":
	case unqueue(&x.changes.Park, i.Wait, func(park Park) ids.ID { return park.ID }):
		i.Wait = 0
	default:
		x.changes.CancelWaits = append(x.changes.CancelWaits, i.Wait)
	}
}

// reviveWait keeps a wait that people have decided, and parks a new one in place
// of any other. The new one has new URLs, so its ask hands them out afresh.
func (x *execution) reviveWait(i *instance) {
	switch stored := x.storedOutcome(i); {
	case stored != tarry.StepComplete && stored != tarry.StepRejected:
		if len(i.step.Blocks) > 0 {
			i.beginAnew(i.step.Blocks[0])
		}
		i.Outcome, i.Asking = "", false
		x.begin(i)
	case i.Asking && stored == tarry.StepComplete:
		i.Outcome = stored
		x.enter(doVisit, i.step.Blocks[0], i.prefix(i.step.Blocks[0]), i.In)
	default:
		i.Outcome, i.Asking = stored, false
		x.settleWait(i)
	}
}
