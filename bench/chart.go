package main

import (
	"fmt"
	"html"
	"os"
)

// The figures that the chart shows, where they were measured.
var charted = []struct {
	metric metric
	better string
}{
	{cycleRate, "more"}, {fanInRate, "more"}, {flowRate, "more"},
	{latencyP50, "less"}, {lateP99, "less"}, {burstTime, "less"},
}

var systemColours = map[string]string{tarrySQLite: "#17663f", tarryPostgres: "#5aa87f", restate: "#7c848e", dbos: "#b4bac2"}

// saveChart draws a panel of bars for each figure, two to a row, as SVG.
func saveChart(s settings, r *results) error {
	systems := s.systems
	const margin, panelWidth, labelWidth, longestBar, barHeight, lineHeight = 20, 410, 105, 225, 14, 21
	panelHeight := 44 + lineHeight*len(systems)
	var panels []byte
	drawn := 0
	for _, figure := range charted {
		largest := 0.0
		for _, system := range systems {
			value, _ := r.figure(figure.metric, system)
			largest = max(largest, value)
		}
		if largest == 0 {
			continue
		}
		panels = fmt.Appendf(panels, `<g transform="translate(%d %d)"><text y="14" font-weight="600">%s <tspan font-weight="400" fill="#565c64">(%s is better)</tspan></text>`+"\n",
			margin+drawn%2*panelWidth, margin+drawn/2*panelHeight, html.EscapeString(string(figure.metric)), figure.better)
		for i, system := range systems {
			if value, measured := r.figure(figure.metric, system); measured {
				y, length := 26+i*lineHeight, longestBar*value/largest
				panels = fmt.Appendf(panels, `<text y="%d">%s</text><rect x="%d" y="%d" width="%.1f" height="%d" rx="2" fill="%s"/><text x="%.1f" y="%[1]d">%[9]s</text>`+"\n",
					y+barHeight-2, system, labelWidth, y, length, barHeight, systemColours[system], labelWidth+length+6, formatFigure(value))
			}
		}
		panels = append(panels, "</g>\n"...)
		drawn++
	}
	if drawn == 0 {
		return nil
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1c1f23" role="img">`+
		"\n<title>Tarry beside its peers</title>\n"+`<rect width="100%%" height="100%%" rx="8" fill="#fff"/>`+"\n%s</svg>\n", 2*panelWidth+margin, (drawn+1)/2*panelHeight+margin, panels)
	return os.WriteFile(s.chartFile, svg, 0o644)
}
