package stubagent

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/acpdrive/acpdrive/acp"
)

var everything = Scenario{
	Description: "Everything", ProtocolVersion: 2, Capabilities: `{"loadSession":true}`,
	AuthMethods: []acp.AuthMethodID{"key"}, RequireAuth: "session/new", PageSize: 3,
	IgnoreEOF: true, IgnoreTerm: true, IgnoreCancel: true, CRLF: true, StringIDs: true, ByteDelay: time.Millisecond,
	Sessions: []Session{{ID: "old", Title: "Café", Dir: "/old", History: Steps{Say("before")}}},
	OnStart:  Steps{Stderr("hi\n"), Raw("\xff")},
	OnEOF:    Steps{Exit(4)},
	On:       map[string]Steps{"session/new": {Proceed{}, Reply(""), Fail{Code: -1, Message: "m", Data: `[1.50,true]`}}},
	Prompts:  []Prompt{{Match: "^a", Steps: Steps{AwaitCancel{}, End("refusal")}}},
	Turn: Steps{
		Say("1.10"),
		Think("no"),
		Plan{{Content: "c", Priority: "high", Status: "completed"}},
		Tool{ID: "t", Title: "T", Kind: "edit", Path: "p", Input: `{"z":1,"a":"x"}`, Output: "o", Status: "failed", Steps: Steps{Hang{}}},
		Update(`{"sessionUpdate":"weather"}`),
		Ask{
			Title: "T", Kind: "read", Path: "p", Options: []PermissionOption{{ID: "y", Name: "Y", Kind: "allow_once"}}, As: "a",
			Allowed: Steps{Mark("m")}, Rejected: Steps{Pause("p")}, Cancelled: Steps{Kill{}},
		},
		ReadFile{Path: "p", Line: 1, Limit: 2, As: "b"},
		WriteFile{Path: "p", Content: "${b.result.content}", As: "c"},
		Terminal{Command: "c", Args: []string{"a"}, Env: map[string]string{"K": "v"}, Dir: "d", OutputByteLimit: 5, As: "d"},
		Call{Method: "m", Params: `{"a":1}`, ID: "9007199254740993", NoWait: true, As: "e"},
		Notify{Method: "n", Params: `["x"]`},
		If{Value: "v", Is: "v", Then: Steps{StopReading{}}, Else: Steps{CloseOutput{}}},
		If{Value: "v", Matches: "v"},
		Repeat{Times: 2, Steps: Steps{Sleep(1500 * time.Millisecond)}},
		Repeat{Forever: true, Steps: Steps{Await("session/close")}},
		Parallel{{Crash{Status: 2}}, {Rendezvous{Dir: "d", Count: 2}}},
		Flood{Count: 1, Text: "t", Size: 2, Stderr: true},
		Child{Stubborn: true, Setsid: true, HoldPipes: true, Orphan: true, ClearEnv: true, Lifetime: time.Minute},
		Child{Setpgid: true},
	},
}

func TestEveryReleaseOpensVersion1HoweverItIsSaved(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	clean := strings.ReplaceAll(string(data), "\r\n", "\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, saved := range map[string]string{
		"clean":            clean,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":           wide,
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", " \n\n"),
		"no final newline": strings.TrimSpace(clean),
		"document marks":   "---\n" + clean + "---\n",
		"other spellings":  strings.NewReplacer("version: 1\n", "Version: 1\n", "ignore_eof", "ignoreEOF", "await_cancel", "Await-Cancel").Replace(clean),
		"capital values":   strings.NewReplacer("kind: edit", "kind: EDIT", "refusal", "Refusal").Replace(clean),
	} {
		got, err := Parse([]byte(saved))
		if diff := cmp.Diff(everything, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func roundTrip(t *testing.T, want Scenario) {
	t.Helper()
	data, err := Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Parse(data)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s\nin\n%s", err, diff, data)
	}
}

func TestGoAndFileAreOneModel(t *testing.T) {
	roundTrip(t, everything)
	roundTrip(t, Scenario{})
	roundTrip(t, Scenario{Turn: Steps{Exit(0), Plan{}, Say(""), Sleep(0), Ask{}}})
	for _, text := range []string{"null", "\n\ta \n", " ", "\ufeff\x00\x1b\u2028\u0085😀", "a: b # c", strings.Repeat("long  ", 99), strings.Repeat("\xfe", 99)} {
		roundTrip(t, Scenario{Turn: Steps{Say(text), Terminal{Command: "c", Args: []string{text}}}})
	}
	for _, name := range Builtins() {
		scenario, err := Load(name)
		if err != nil || scenario.Description == "" {
			t.Fatalf("built-in %s: %v, description %q", name, err, scenario.Description)
		}
		roundTrip(t, scenario)
	}
}

func FuzzWhatParsesRoundTrips(f *testing.F) {
	data, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Add([]byte(`{"version": 1, "turn": [{"update": {"a": "${i}"}}, &a {"say": "x"}, *a]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if scenario, err := Parse(data); err == nil {
			roundTrip(t, scenario)
		}
	})
}

func TestBadFilesAreRefusedWithLineAndCause(t *testing.T) {
	bomb := "version: 1\ncapabilities:\n  - &a0 [x,x,x,x,x,x,x,x,x,x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("  - &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	const turn = "version: 1\nturn:\n  - say: fine\n  - "
	for source, want := range map[string]string{
		"":                                      "empty",
		"turn: []":                              `line 1: not a scenario: want a mapping with "version: 1"`,
		"\nversion: 2":                          `line 2: version "2"; this release reads version 1`,
		"version: 1\n---\nversion: 1":           "line 2: a file holds one scenario",
		"version: 1\nturns: []":                 `line 2: unknown field "turns"; want one of description, turn,`,
		"version: 1\ncrlf: true\nCRLF: true":    `line 3: "CRLF" is given twice`,
		"version: 1\ncrlf: maybe":               `line 2: crlf wants true or false, not "maybe"`,
		"version: 1\nturn: hello":               `line 2: turn wants a list, not "hello"`,
		"version: 1\n\tturn: []":                "line 2: found a tab",
		"version: 1\nprompts:\n- match: (":      "line 3: error parsing regexp",
		"version: 1\non_start:\n- say: a":       "line 3: say needs a session",
		"version: 1\non_eof:\n- proceed":        "line 3: proceed needs a request",
		"version: 1\non:\n a:\n - end: refusal": "line 4: end belongs in a turn",
		"version: 1\non:\n session/prompt: []":  `line 3: steps for session/prompt belong in "turn"`,
		"version: 1\nreplay: a\ncrlf: true":     `"replay" can be combined only`,
		"version: 1\ndescription: caf\xe9\n":    "line 2: encoding: invalid UTF-8",
		turn + "sey: a":                         `line 4: unknown step "sey"; want one of say,`,
		turn + "say":                            "line 4: say needs a value",
		turn + "say: {a: b}":                    "line 4: say wants text",
		turn + "say: ${promt}":                  "line 4: unknown variable ${promt}",
		turn + "update: {a: '${b.c}'}":          "line 4: unknown variable ${b}",
		turn + "say: a\n    think: b":           `line 5: "think" stands beside the step "say"`,
		turn + "sleep: 5":                       `line 4: sleep wants a duration such as 500ms or 2s, not "5"`,
		turn + "exit: 1.5":                      "line 4: exit wants a whole number",
		turn + "exit: -1":                       "line 4: exit wants a number that is not negative",
		turn + "exit: 256":                      "line 4: exit status 256 is above 255",
		turn + "end: done":                      `line 4: unknown stop reason "done"`,
		turn + "hang: {for: 1s}":                `line 4: unknown field "for"; this step has none`,
		turn + "tool:\n      kind: teleport":    `line 5: unknown tool kind "teleport"`,
		turn + "call: {as: cwd}":                `line 4: "cwd" cannot name an answer`,
		turn + "read_file: {line: 1}":           `line 4: "path" is required`,
		turn + "repeat: {steps: [hang]}":        `line 4: want "steps", and either`,
		turn + "update: {a: .inf}":              `line 4: ".inf" is not JSON`,
		turn + "&loop {tool: {steps: [*loop]}}": "nests deeper than 200",
		bomb:                                    "more than 100000 values",
	} {
		if _, err := Parse([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\ngot  %v\nwant %s", source, err, want)
		}
	}
}

func TestBadGoScenariosAreRefusedWithPathAndCause(t *testing.T) {
	for want, step := range map[string]Step{
		`turn[0].tool.steps[1].update: "{" is not JSON`: Tool{Steps: Steps{Hang{}, Update("{")}},
		"turn[0]: want a step":                          nil,
	} {
		if err := Serve(t.Context(), nil, nil, Scenario{Turn: Steps{step}}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestReplayPathIsRelativeToTheScenarioFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "s.yaml"), []byte("version: 1\nreplay: t.jsonl"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Load(filepath.Join(dir, "s.yaml")); err != nil || got.Replay != filepath.Join(dir, "t.jsonl") {
		t.Errorf("got %q, %v", got.Replay, err)
	}
}

func TestManualNamesEveryFieldStepVariableAndBuiltin(t *testing.T) {
	manual, err := os.ReadFile("../docs/testing.md")
	if err != nil {
		t.Fatal(err)
	}
	names := append(Builtins(), builtinVariables...)
	types := []reflect.Type{reflect.TypeFor[Scenario](), reflect.TypeFor[Session](), reflect.TypeFor[ConfigOption](), reflect.TypeFor[PermissionOption](), reflect.TypeFor[PlanEntry]()}
	for _, step := range everyStep {
		names, types = append(names, fileName(reflect.TypeOf(step).Name())), append(types, reflect.TypeOf(step))
	}
	for _, typ := range types {
		for i := 0; typ.Kind() == reflect.Struct && i < typ.NumField(); i++ {
			names = append(names, fileName(typ.Field(i).Name))
		}
	}
	for _, name := range names {
		if !strings.Contains(string(manual), "`"+name+"`") && !strings.Contains(string(manual), "`"+name+".") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

func TestIDsKeepTheirCaseAndKindsDoNot(t *testing.T) {
	got, err := Parse([]byte(`{version: 1, auth_methods: [Key], sessions: [{id: Old}],
  turn: [{tool: {id: Call, kind: Edit, steps: [{ask: {options: [{id: Go, kind: Allow_Once}]}}]}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	ask := Ask{Options: []PermissionOption{{ID: "Go", Kind: acp.AllowOnce}}}
	want := Scenario{
		AuthMethods: []acp.AuthMethodID{"Key"},
		Sessions:    []Session{{ID: "Old"}},
		Turn:        Steps{Tool{ID: "Call", Kind: acp.ToolEdit, Steps: Steps{ask}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("scenario (-want +got):\n%s", diff)
	}
}

func TestAnyValidJSONIsAScenario(t *testing.T) {
	long := strings.Repeat("k", 2000)
	got, err := Parse([]byte("\ufeff\t{\"version\"\r\n:1,\n\t\"crlf\":true,\"page_size\":2,\"turn\":[" +
		`{"say":"\ud83c\udf89 a\/b ` + "\u0085 \u2028 \x7f\ufffe" + `"},{"hang":null},` +
		`{"update":{"` + long + `":[1E400,-0,1.50,9007199254740993,"1",null,false]}}]}`))
	want := Scenario{CRLF: true, PageSize: 2, Turn: Steps{
		Say("🎉 a/b \u0085 \u2028 \x7f\ufffe"), Hang{}, Update(`{"` + long + `":[1E400,-0,1.50,9007199254740993,"1",null,false]}`),
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	roundTrip(t, want)

	_, err = Parse([]byte("{\"version\": 1,\n\"turn\": [\n\n{\"sey\": \"\\/\"}]}"))
	if want := `line 4: unknown step "sey"`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
