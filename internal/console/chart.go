package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/store"
)

// The units of the chart's drawing, which is stretched to fit.
const (
	chartHeight = 100
	barPitch    = 10
)

// chart stacks the endings of each period by status.
type chart struct {
	Ranges       []link
	Series       []series
	Bars         []bar
	Ticks        []string
	Width, Total int
	Top, Half    string
}

type series struct {
	Status tarry.Status
	Total  int
}

type bar struct {
	X             int
	Period, Title string
	Counts        []int // by series
	Total         int
	Parts         []barPart
}

type barPart struct {
	Status    tarry.Status
	Y, Height string
}

func (v *visit) chart(endings []store.Ending) *chart {
	week := v.query.Get("range") == "week"
	period, periods, tickLayout := time.Hour, 24, "15:04"
	if week {
		period, periods, tickLayout = 6*time.Hour, 28, "Mon 15:04"
	}
	c := &chart{Bars: make([]bar, periods), Width: periods * barPitch, Ranges: []link{
		{Text: "24 hours", Href: v.here("range", ""), Current: !week}, {Text: "7 days", Href: v.here("range", "week"), Current: week},
	}}
	statuses := slices.DeleteFunc(store.Statuses(), func(status tarry.Status) bool { return !status.Ended() })
	for _, status := range statuses {
		c.Series = append(c.Series, series{Status: status})
	}
	start := v.now.Truncate(period).Add(-time.Duration(periods-1) * period)
	for i := range c.Bars {
		at := start.Add(time.Duration(i) * period)
		c.Bars[i] = bar{X: i * barPitch, Period: at.Format("Mon 2 Jan, 15:04"), Counts: make([]int, len(statuses))}
		if i%(periods/4) == 0 {
			c.Ticks = append(c.Ticks, at.Format(tickLayout))
		}
	}

	tallest := 0
	for _, ending := range endings {
		i, s, n := int(ending.Hour.Sub(start)/period), slices.Index(statuses, ending.Status), int(ending.Count)
		if ending.Hour.Before(start) || i >= periods || s < 0 {
			continue
		}
		c.Bars[i].Counts[s] += n
		c.Bars[i].Total += n
		c.Series[s].Total += n
		c.Total += n
		tallest = max(tallest, c.Bars[i].Total)
	}
	top := axisTop(tallest)
	c.Top, c.Half = count(top), count(top/2)
	for i := range c.Bars {
		c.Bars[i].stack(statuses, top)
	}
	return c
}

// axisTop returns a round and even number that is at least n.
func axisTop(n int) int {
	for unit := 1; ; unit *= 10 {
		for _, step := range []int{2, 4, 6, 8, 10, 12, 16} {
			if step*unit >= n {
				return step * unit
			}
		}
	}
}

func (b *bar) stack(statuses []tarry.Status, top int) {
	const thinnest = 1.0 // one failure among thousands still shows
	y, words := float64(chartHeight), []string{b.Period + " UTC"}
	for s, n := range b.Counts {
		if n > 0 {
			height := max(float64(n*chartHeight)/float64(top), thinnest)
			y -= height
			b.Parts = append(b.Parts, barPart{statuses[s], fmt.Sprintf("%.1f", y), fmt.Sprintf("%.1f", height)})
			words = append(words, lookOf(statuses[s]).Word+": "+count(n))
		}
	}
	b.Title = strings.Join(words, "\n")
}
