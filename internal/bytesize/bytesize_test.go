package bytesize

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "10b": 10, "2GiB": 2 << 30, "2gi": 2 << 30, "2g": 2 << 30, " 1.5 GiB ": 3 << 29,
		"512M": 512 << 20, "2GB": 2e9, "3kb": 3000, "1TiB": 1 << 40, "0.1": 1,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "GiB", "-1GiB", "1,5GiB", "1.2.3M", "2 gigs", "1e9", "inf", "50%", "9999999TiB"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %d, want an error", text, got)
		}
	}
}

func TestFormat(t *testing.T) {
	for n, want := range map[int64]string{0: "0 B", 1023: "1023 B", 256 << 20: "256 MiB", 3 << 29: "1.5 GiB", 1 << 52: "4096 TiB"} {
		if got := Format(n); got != want {
			t.Errorf("Format(%d) = %q, want %q", n, got, want)
		}
	}
}
