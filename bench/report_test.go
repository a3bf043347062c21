package main

import (
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/bench/internal/work"
)

func TestAClientThatMishandlesAnUpdateFailsItsRow(t *testing.T) {
	job := turns(work.Mix, 20, 0, 1)
	sent := slices.Collect(job.Turn.Updates())
	cut := slices.Clone(sent)
	cut[9].Text = cut[9].Text[:100]
	for name, got := range map[string][]work.Update{
		"all":      sent,
		"lost":     sent[1:],
		"repeated": slices.Concat(sent[:1], sent[:19]),
		"swapped":  slices.Concat(sent[1:2], sent[:1], sent[2:]),
		"cut":      cut,
	} {
		var tally work.Tally
		for _, u := range got {
			tally.Add(u.Text)
		}
		if err := (trial{ours, job}).verify(tally); (err == nil) != (name == "all") {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestAVerdictGoesByTheUnroundedFigure(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{atLeast(10).verdict(10, times), "≥ 10×: yes"},
		{atLeast(10).verdict(11, times), "≥ 10×: yes"},
		{atLeast(10).verdict(9.9999, times), "≥ 10×: **no**"},
		{atMost(32).verdict(31<<10, kibibytes), "≤ 32 KiB: yes"},
		{atMost(32).verdict(32<<10+1, kibibytes), "≤ 32 KiB: **no**"},
		{atMost(3).verdict(math.NaN(), times), "≤ 3×"},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}

func TestRewritingThePageKeepsItsProse(t *testing.T) {
	original, err := os.ReadFile(docPath)
	page, chart := filepath.Join(t.TempDir(), "page.md"), filepath.Join(t.TempDir(), "chart.svg")
	if err != nil || os.WriteFile(page, original, 0o600) != nil {
		t.Fatal("copy the page:", err)
	}
	all := results{}
	for _, c := range clients {
		all[c] = work.Figures{work.CPU: 4200}
	}
	var r report
	r.compare("This <&> that", all, work.CPU, 1, micros, true)
	if err := r.rewrite(page, chart); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(page)
	before, _, _ := strings.Cut(string(original), beginMark)
	_, after, _ := strings.Cut(string(original), endMark)
	figures := strings.TrimSuffix(strings.TrimPrefix(string(got), before+beginMark), endMark+after)
	if strings.TrimSpace(figures) != strings.TrimSpace(r.markdown()) || strings.Count(figures, "4.2 µs") != len(clients) {
		t.Errorf("between the prose stands:\n%s", figures)
	}
	var svg struct {
		Text []string `xml:"text"`
	}
	if image, _ := os.ReadFile(chart); xml.Unmarshal(image, &svg) != nil || !slices.Contains(svg.Text, "This <&> that") {
		t.Errorf("the chart is not XML with the panel's title:\n%s", image)
	}
}
