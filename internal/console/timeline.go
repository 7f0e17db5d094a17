package console

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// event is one line of a wait's timeline.
type event struct {
	Number                      int // from its start, so that it keeps its identity as the page updates
	Tone, Icon, Message, Detail string
	At                          *moment
	Body                        *value
}

// timeline returns a page of the history, newest first.
func (v *visit) timeline(id ids.ID) (events []event, p pager, err error) {
	history, err := v.Engine.History(v.ctx, id)
	if err != nil {
		return nil, p, err
	}
	order := make([]int, len(history.Items))
	for i := range order {
		order[i] = len(order) - 1 - i
	}
	order, p = slicePage(v, "timeline", order)
	p.BackText, p.NextText = "Newer", "Older"
	for _, i := range order {
		events = append(events, v.event(i, &history.Items[i]))
	}
	return events, p, nil
}

func (v *visit) event(number int, happened *tarry.Event) event {
	e := event{Number: number, Tone: "over", Message: happened.Message, At: v.moment(&happened.At)}
	switch happened.Type {
	case tarry.EventParked:
		e.Icon = "wait"
	case tarry.EventCall:
		e.Tone, e.Icon = "wait", "person"
	case tarry.EventIgnored:
		e.Icon, e.Body = "slash", newValue("Body", happened.Body, briefValueBytes, "")
	case tarry.EventMoved:
		if e.Icon = "clock"; happened.DueAt != nil {
			e.Message = "The deadline moved to " + v.moment(happened.DueAt).Exact + "."
		}
	case tarry.EventEnded:
		ending := lookOf(happened.Status)
		e.Tone, e.Icon = ending.Tone, ending.Icon
	case tarry.EventDelivery:
		e.Detail = attemptDetail(happened)
		switch happened.Delivery.Result {
		case wait.Delivered:
			e.Tone, e.Icon = "yes", "http"
		case wait.Retry:
			e.Tone, e.Icon = "late", "repeat"
		default:
			e.Tone, e.Icon = "no", "alert"
		}
	}
	return e
}

func attemptDetail(happened *tarry.Event) string {
	parts := []string{"Attempt " + count(happened.Delivery.Number), happened.Delivery.To}
	if happened.Party != "" {
		parts = append(parts, "for "+happened.Party)
	}
	if status := happened.Delivery.HTTPStatus; status != 0 {
		parts = append(parts, "HTTP "+strconv.Itoa(status))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}
