package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

func writeReport(w io.Writer, s settings, r *results) {
	fmt.Fprintf(w, "%s.\n\n", describeMachine())
	fmt.Fprintf(w, "Rounds: %d, of %s. Clients: %d. Payload: %d bytes. Fan-in: %d. Timers: %d. Burst: %d.\n",
		s.rounds, s.period, s.clients, s.payloadBytes, s.fanIn, s.timers, s.burst)
	writeTable(w, append([]string{"Median"}, s.systems...), figureRows(r, s.systems))
	writeTable(w, []string{"Figure", "System", "Reached", "Target", "Outcome"}, targetRows(r, s.systems))
	writeSurvey(w, s, r.survey)
}

func figureRows(r *results, systems []string) (rows [][]string) {
	for _, m := range r.metrics {
		row := []string{string(m)}
		for _, system := range systems {
			text := "–"
			if value, measured := r.figure(m, system); measured {
				text = formatFigure(value)
			}
			row = append(row, text)
		}
		rows = append(rows, row)
	}
	return rows
}

func targetRows(r *results, systems []string) (rows [][]string) {
	for _, t := range targets {
		for _, system := range systems {
			if v, applies := t.judge(r, system); applies {
				rows = append(rows, []string{string(t.metric), system, v.reached, v.wanted, v.outcome})
			}
		}
	}
	return rows
}

func writeTable(w io.Writer, heading []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(w)
	rule := slices.Repeat([]string{"---"}, len(heading))
	for _, row := range append([][]string{heading, rule}, rows...) {
		fmt.Fprintf(w, "| %s |\n", strings.Join(row, " | "))
	}
}

// formatFigure gives small figures decimals, and large ones thousands separators.
func formatFigure(value float64) string {
	switch {
	case value < 10:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case value < 100:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
