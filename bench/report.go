package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/bench/internal/work"
)

const (
	docPath   = "../docs/performance.md"
	chartPath = "../docs/performance.svg"

	beginMark = "<!-- From here to the next comment, `go run . -write` in bench/ writes this page. -->\n"
	endMark   = "<!-- End of the figures. -->\n"
)

// A report is a run's tables and the panels of its chart.
type report struct {
	setting                        string
	peers, targets, scaling, costs [][]string
	panels                         []panel
}

// compare adds a metric of every client, divided by the count of what was done.
func (r *report) compare(title string, all results, m work.Metric, per int, u unit, charted bool) {
	p, line := panel{title: title, unit: u}, []string{title}
	for _, c := range clients {
		value := get(all[c], m) / float64(per)
		p.values, line = append(p.values, value), append(line, u.of(value))
	}
	if r.peers = append(r.peers, line); charted {
		r.panels = append(r.panels, p)
	}
}

func (r *report) target(title string, value float64, u unit, must, aim bound) {
	r.targets = append(r.targets, []string{title, u.of(value), must.verdict(value, u), aim.verdict(value, u)})
}

func (r *report) cost(title, figure string) { r.costs = append(r.costs, []string{title, figure}) }

func (r *report) scale(title string, n int, usual, tenfold work.Figures) {
	line := []string{title, fmt.Sprintf("%d → %d", n, 10*n)}
	grow := func(m work.Metric, u unit) {
		from, to := get(usual, m), get(tenfold, m)
		line = append(line, u.of(from)+" → "+u.of(to), times.of(to/from))
	}
	grow(work.CPU, millis)
	grow(work.Peak, mebibytes)
	r.scaling = append(r.scaling, line)
}

func (r *report) markdown() string {
	header := []string{"Workload"}
	for _, c := range clients {
		header = append(header, c.label)
	}
	return r.setting + "\n" +
		table("Beside other clients", header, r.peers) +
		table("Targets", []string{"Figure", "Measured", "Must reach", "Aim"}, r.targets) +
		table("At ten times the size", []string{"What grows", "Size", "CPU", "Growth", "Peak memory", "Growth"}, r.scaling) +
		table("Other costs", []string{"What", "Measured"}, r.costs)
}

// table lines its columns up, so that it reads in a terminal too.
func table(title string, header []string, lines [][]string) string {
	if len(lines) == 0 {
		return ""
	}
	lines = slices.Concat([][]string{header, make([]string, len(header))}, lines)
	text := make([]string, len(lines))
	for column := range header {
		width := 0
		for _, line := range lines {
			width = max(width, utf8.RuneCountInString(line[column]))
		}
		format, rule := "| %*s ", "|"+strings.Repeat("-", width+1)+":"
		if column == 0 {
			format, rule = "| %-*s ", "|"+strings.Repeat("-", width+2)
		}
		for i, line := range lines {
			if i == 1 {
				text[i] += rule
			} else {
				text[i] += fmt.Sprintf(format, width, line[column])
			}
		}
	}
	return "\n### " + title + "\n\n" + strings.Join(text, "|\n") + "|\n"
}

// rewrite replaces the marked part of the page, and the chart.
func (r *report) rewrite(page, chart string) error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), beginMark)
	_, after, found := strings.Cut(rest, endMark)
	if !found {
		return fmt.Errorf("%s lacks the comments that mark its figures", page)
	}
	if err := os.WriteFile(chart, []byte(drawChart(r.panels)), 0o644); err != nil {
		return err
	}
	return os.WriteFile(page, []byte(before+beginMark+"\n"+r.markdown()+"\n"+endMark+after), 0o644)
}

// setting says what the figures were measured on.
func (b *bench) setting() string {
	output := func(command ...string) string {
		text, _ := exec.CommandContext(b.ctx, command[0], command[1:]...).Output() // what is missing stays blank
		return strings.TrimSpace(string(text))
	}
	load, _ := os.ReadFile("/proc/loadavg")
	minute, _, _ := strings.Cut(string(load), " ")
	kernel, _, _ := strings.Cut(output("uname", "-r"), "-")
	text := fmt.Sprintf("Measured on %d cores of %s (%s), Linux %s, with a load average of %s at the start. Rounds: %d.\nBuilt with %s and coder/acp-go-sdk %s",
		runtime.NumCPU(), work.ProcField("cpuinfo", "model name"), runtime.GOARCH, kernel, minute, b.rounds,
		runtime.Version(), output("go", "list", "-m", "-f", "{{.Version}}", "github.com/coder/acp-go-sdk"))
	if chosen(b.clients, typescript.name) {
		manifest, _ := filepath.Abs(filepath.Join(os.Getenv(nodeModules), "@agentclientprotocol/sdk/package.json"))
		text += "; " + output("node", "-p", "`the TypeScript SDK ${require(process.argv[1]).version} on Node ${process.version}`", manifest)
	}
	if b.quick {
		text += ".\nThis was a quick run of shrunken jobs: its figures and verdicts mean nothing"
	}
	return text + "."
}
