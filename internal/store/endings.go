package store

import (
	"context"
	"fmt"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/wait"
)

// EndingHours is how far back Endings reaches.
const EndingHours = 7 * 24

// Hourly totals are tallies whose names sort by hour, and before all others.
const (
	endingsFormat = "%08d %s"
	endOfHours    = 99_999_999
)

func hourOf(at wait.Instant) int64 { return int64(at) / time.Hour.Microseconds() }

func endingsTally(hour int64, status tarry.Status) string {
	return fmt.Sprintf(endingsFormat, hour, status)
}

// Ending counts the waits that ended in one way during one hour.
type Ending struct {
	Hour   time.Time
	Status tarry.Status
	Count  int64
}

// Endings returns the last EndingHours, oldest first, without the counts that are zero.
func (s *Store) Endings(ctx context.Context) (endings []Ending, err error) {
	err = s.db.read(ctx, statement{
		sql:  `SELECT name, CAST(sum(total) AS BIGINT) FROM tallies WHERE name > $1 AND name < $2 GROUP BY name ORDER BY name`,
		args: []any{endingsTally(hourOf(s.Now())-EndingHours+1, ""), endingsTally(endOfHours, "")},
		scan: func(row scanner) error {
			var name string
			var hour int64
			var ending Ending
			if err := row.Scan(&name, &ending.Count); err != nil {
				return err
			}
			_, err := fmt.Sscanf(name, endingsFormat, &hour, &ending.Status)
			ending.Hour = time.Unix(hour*3600, 0).UTC()
			endings = append(endings, ending)
			return err
		},
	})
	return endings, err
}

// PruneEndings deletes the hours that Endings no longer reaches.
func (s *Store) PruneEndings(ctx context.Context) error {
	return s.change(ctx, statement{sql: `DELETE FROM tallies WHERE name < $1`, args: []any{endingsTally(hourOf(s.Now())-EndingHours, "")}})
}
