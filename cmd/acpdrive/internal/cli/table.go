package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// writeTable writes rows to stdout in columns. The cells may come from anywhere.
func (a *app) writeTable(rows [][]string) error {
	table := tabwriter.NewWriter(a.console, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
