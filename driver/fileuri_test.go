package driver

import "testing"

func TestFileURINamesTheServerOfAUNCPath(t *testing.T) {
	for path, want := range map[string]string{
		`C:\a b\c#.txt`:              "file:///C:/a%20b/c%23.txt",
		`\\server\share\f.txt`:       "file://server/share/f.txt",
		`\\?\UNC\server\share\f.txt`: "file://server/share/f.txt",
		`\\?\C:\f.txt`:               "file:///C:/f.txt",
		`/a\b`:                       "file:///a%5Cb",
	} {
		if got := fileURI(path, path[0] != '/'); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}
