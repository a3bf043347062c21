package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// A panel is one workload's bars, in the order of clients.
type panel struct {
	title  string
	unit   unit
	values []float64
}

// drawChart returns an SVG image with the panels in two columns, each to a
// linear scale of its own. It has a background, to be legible on a dark page.
func drawChart(panels []panel) string {
	const (
		margin, top = 20, 50
		panelWidth  = 430
		labelWidth  = 120
		barWidth    = 225
		barStep     = 21
	)
	panelHeight := 42 + barStep*len(clients)
	width, height := 2*panelWidth+margin, top+(len(panels)+1)/2*panelHeight
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">`+"\n", width, height)
	fmt.Fprintf(&svg, `<rect width="%d" height="%d" rx="6" fill="#ffffff"/>`+"\n", width, height)
	text := func(x, y int, attributes, words string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(words))
	}
	text(margin, 28, ` fill="#59636e"`, "ACP clients on the same agent. Shorter is better; each panel has its own scale.")
	for i, p := range panels {
		x, y := margin+i%2*panelWidth, top+i/2*panelHeight
		text(x, y+12, ` font-size="14" font-weight="bold"`, p.title)
		for j, c := range clients {
			y := y + 24 + j*barStep
			length := max(1, barWidth*p.values[j]/slices.Max(p.values))
			text(x+labelWidth-8, y+12, ` text-anchor="end"`, c.label)
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="15" fill="%s"/>`+"\n", x+labelWidth, y, length, c.colour)
			text(x+labelWidth+int(length)+6, y+12, "", p.unit.of(p.values[j]))
		}
	}
	return svg.String() + "</svg>\n"
}
