package proc

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBatchFilesAreRecognisedUnderEverySpelling(t *testing.T) {
	for path, want := range map[string]bool{
		`C:\a\npx.cmd`: true, `a.BAT`: true, `a.Cmd. . `: true,
		`a.exe`: false, `a.cmd.exe`: false, `C:\a.cmd\b`: false, `cmd`: false,
	} {
		if got := isBatch(path); got != want {
			t.Errorf("isBatch(%q) = %v, want %v", path, got, want)
		}
	}
}

func TestBatchArgumentsAreQuoted(t *testing.T) {
	got, err := batchCommandLine(`C:\a & b\x.cmd`, []string{"--acp", "", "a&b", "k=v", `C:\dir\`, `{"a":"b c"}`, `\""`})
	if err != nil {
		t.Fatal(err)
	}
	want := `cmd.exe /d /e:on /v:off /s /c ""C:\a & b\x.cmd" --acp "" "a&b" "k=v" "C:\dir\\" "{\"a\":\"b c\"}" "\\\"\"""`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestBatchRefusesWhatWouldNotStayText(t *testing.T) {
	for _, test := range []struct{ script, arg, want string }{
		{"x.cmd", "secret%PATH%", "argument 2 has a percent sign"},
		{"x.cmd", "secret\nb", "argument 2 has a line break"},
		{"x.cmd", "secret\rb", "argument 2 has a line break"},
		{"x.cmd", "secret\x1a", "control character"},
		{"x.cmd", `secret"&calc&"`, `argument 2 has '&' after a quotation mark`},
		{"x.cmd", `secret">f"`, `argument 2 has '>' after a quotation mark`},
		{"x.cmd", `secret"`, "argument 2 has an unpaired quotation mark"},
		{"x.cmd", strings.Repeat("secret", 1400), "can be given 8191"},
		{"%OS%.cmd", "a", "would misread the batch file's path"},
	} {
		_, err := batchCommandLine(test.script, []string{"ok", test.arg})
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s %.20q: error %v, want %q and not the argument", test.script, test.arg, err, test.want)
		}
	}
}
