package tasklist

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func parse(t *testing.T, text string) *List {
	t.Helper()
	list, err := Parse("tasks", text, "")
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return list
}

var anyLine = cmpopts.IgnoreFields(Task{}, "Line")

func TestEveryFormGivesTheSameTasks(t *testing.T) {
	want := []Task{{ID: "007", Prompt: `say "hi", café; ok`, Dir: "sub"}, {ID: "b", Prompt: "two\nlines", Dir: "."}}
	const table = "id~prompt~cwd\n007~\"say \"\"hi\"\", café; ok\"~sub\nb~\"two\nlines\"~\n"
	with := func(separator string) string { return strings.ReplaceAll(table, "~", separator) }
	for name, text := range map[string]string{
		"JSON array":     "[\n{\"id\": \"007\",\n\"prompt\": \"say \\\"hi\\\", café; ok\", \"cwd\": \"sub\"},\n{\"ID\": \"b\", \"prompt\": \"two\\nlines\"}]\n",
		"commas":         with(","),
		"semicolons":     with(";"),
		"tabs":           with("\t"),
		"bars":           with("|"),
		"carets":         with("^"),
		"spaced":         with(", "),
		"CRLF":           strings.ReplaceAll(with(","), "\n", "\r\n"),
		"CR CRLF":        strings.ReplaceAll(with(","), "\n", "\r\r\n"),
		"CR":             strings.ReplaceAll(with(","), "\n", "\r"),
		"CR, LF in cell": strings.Replace(strings.ReplaceAll(with(","), "\n", "\r"), "two\r", "two\n", 1),
		"closing fence":  with(",") + "```\n",
		"sep line":       "sep=;\n" + with(";"),
		"empty rows":     ";;\n\n" + strings.Replace(with(";"), "\nb", "\n;;\n \nb", 1) + ";;\n",
		"empty columns":  "\tid\tprompt\tcwd\t\n\t007\tsay \"hi\", café; ok\tsub\t\n\tb\t\"two\nlines\"\n",
		"quoted heading": strings.Replace(with(","), "id,prompt,cwd", `"ID"," Prompt ","Cwd"`, 1),
		"joined":         strings.Replace(with(","), "\nb", "\n\ufeffid,prompt,cwd\nb", 1),
	} {
		list := parse(t, text)
		if diff := cmp.Diff(want, list.Tasks, anyLine); diff != "" || list.Warnings != nil {
			t.Errorf("%s: %q %s", name, list.Warnings, diff)
		}
	}
	list := parse(t, "Prompt\nFor the release,,\n"+strings.Replace(with(","), "cwd\n", "cwd,owner\n", 1)+"c,x,,me\n")
	if got := strings.Join(list.Warnings, "\n"); !strings.Contains(got, "above the header on line 3") || !strings.Contains(got, `["owner"]`) || list.Tasks[2].Line != 7 {
		t.Errorf("warnings %q, tasks %v", got, list.Tasks)
	}
}

func TestACellOfSeveralLinesKeepsItsIndentAndQuotes(t *testing.T) {
	want := []Task{{ID: `5" disk`, Prompt: "  if a:\n\"b\" c\n", Dir: "."}}
	if diff := cmp.Diff(want, parse(t, "id,prompt\n5\" disk,\"  if a:\n\"\"b\"\" c\n\"\n").Tasks, anyLine); diff != "" {
		t.Error(diff)
	}
}

// Results name tasks by these ids, so they must never change.
func TestTasksWithNoIDGetTheSameOneInEveryForm(t *testing.T) {
	want := []Task{{ID: "c8a392050deb3d93", Prompt: "a, b", Dir: "."}, {ID: "597fcb31282d3465", Prompt: "c", Dir: "."}, {ID: "c8a392050deb3d93-2", Prompt: "a, b", Dir: "."}}
	for _, text := range []string{
		`["a, b", "c", {"prompt": "a, b"}]`,
		"{\"prompt\":\"a, b\"}\n{\"prompt\":\"c\",\"id\":null}\n{\"prompt\":\"a, b\",\"id\":\"\"}\n",
		"prompt\na, b\nc\n\"a, b\"\n",
		"id;prompt\r\n;a, b\r\n;c\r\n;a, b\r\n",
	} {
		if diff := cmp.Diff(want, parse(t, text).Tasks, anyLine); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
	if (Task{Prompt: "caf\u00e9 a\nb"}).PromptHash() != (Task{Prompt: "cafe\u0301\u00a0a\r\nb\n"}).PromptHash() {
		t.Error("the spelling of a prompt changes its hash")
	}
	if id := parse(t, "prompt,cwd\nc,sub\n").Tasks[0].ID; id == want[1].ID {
		t.Error("the directory does not count towards the id")
	}
}

func TestABadListNamesTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"id,task\n1,x\n":                       `header row that has a "prompt" column`,
		"id,prompt,Prompt\n":                   `line 1: the column "prompt" appears twice`,
		"id,prompt\n1,\"a\nb\"\n2,fix a, b\n":  "line 4: cell 3 is under no heading",
		"\nid,prompt\n1,\"never closed\n2,x\n": `line 3: a cell that begins with "`,
		"id,prompt\n1,\"a\" b\n2,\"x\"\n":      `line 2: a cell that begins with "`,
		"id,prompt\n5\" disk,\"open\n3,c\n":    `line 2: a cell that begins with "`,
		"id,prompt\n1,x\n2,\"a\" b":            `line 3: a cell that begins with "`,
		"id,prompt\n1,x\nTotal,\n":             `line 3: "prompt" is missing`,
		"id,prompt\n1,x\n1,y\n":                `line 3: duplicate id "1"`,
		"[\n\"a\",\n3]":                        "line 3: not a JSON object",
		"[\n\"a\"\n\"b\"]":                     "line 3: bad JSON",
		"[\n\"a\",":                            "line 2: bad JSON",
		"[\"a\"]\n[\"b\"]":                     "line 2: more follows",
		"{\n\"tasks\": []\n}\n":                "line 1: an object spans several lines",
	} {
		if _, err := Parse("tasks", text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestTooManyTasksAreRefused(t *testing.T) {
	bad := entry{line: 1, err: errors.New("bad")}
	err := new(List).fill(func(yield func(entry) bool) {
		for yield(bad) {
		}
	}, "")
	if err == nil || !strings.Contains(err.Error(), "over 1000000 tasks") {
		t.Errorf("got %v", err)
	}
}

func FuzzAListHasUniqueIDsAndPromptsOrIsRefused(f *testing.F) {
	for _, seed := range []string{"id;prompt\n1;\"a\nb\"\n", `["a",{"prompt":"a"}]`, "{\"prompt\":\"a\"}\n", "prompt\t\n\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, err := Parse("tasks", text, "")
		if err != nil {
			return
		}
		seen := map[string]bool{"": true}
		for _, task := range list.Tasks {
			if seen[task.ID] || strings.TrimSpace(task.Prompt) == "" {
				t.Fatalf("got %+v", list.Tasks)
			}
			seen[task.ID] = true
		}
	})
}
