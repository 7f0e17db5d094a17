package when

import (
	"errors"
	"io/fs"
	"strings"
	"time"
	_ "time/tzdata" // a bare container has no zone files

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	maxZoneNameBytes = 64
	maxCachedZones   = 1024

	allowedZones = "an IANA name, with its capitals, such as Europe/Berlin, America/New_York or UTC"
)

var (
	errUnknownZone = errors.New("is not a known time zone")
	errServerZone  = errors.New("would depend on where the server runs")

	cachedZones, _ = lru.New[string, *time.Location](maxCachedZones) // fails only for a size under 1
)

// ParseZone finds a time zone by its IANA name.
func ParseZone(name string) (*time.Location, error) {
	zone, cause := loadZone(name)
	if cause != nil {
		return nil, refusal(name, cause, allowedZones)
	}
	return zone, nil
}

func loadZone(name string) (*time.Location, error) {
	if len(name) > maxZoneNameBytes {
		return nil, errUnknownZone
	}
	name = strings.TrimSpace(name)
	if zone, ok := cachedZones.Get(name); ok {
		return zone, nil
	}
	switch {
	case name == "":
		return nil, errEmpty
	case strings.EqualFold(name, "UTC"):
		return time.UTC, nil
	case strings.EqualFold(name, "Local"), strings.EqualFold(name, "localtime"):
		return nil, errServerZone
	case name[0] < 'A' || name[0] > 'Z' || !fs.ValidPath(name):
		// Such as posixrules and Europe//Berlin, which load on some hosts and not on others.
		return nil, errUnknownZone
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errUnknownZone
	}
	cachedZones.Add(strings.Clone(name), zone)
	return zone, nil
}

// fromWallClock returns the instant at which zone's clocks show what wall shows
// in UTC. Around a clock change it takes the later instant, where time.Date
// promises neither.
func fromWallClock(wall time.Time, zone *time.Location) time.Time {
	offsetAfter := offsetAt(wall.Add(day), zone)
	if at := wall.Add(-offsetAfter); offsetAt(at, zone) == offsetAfter {
		return at
	}
	return wall.Add(-offsetAt(wall.Add(-day), zone))
}

func offsetAt(at time.Time, zone *time.Location) time.Duration {
	_, seconds := at.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
