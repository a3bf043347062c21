// Package bytesize reads and writes amounts of memory as people spell them.
package bytesize

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

const prefixes = "KMGT"

// Format returns n in the largest binary unit that it fills, such as "1.5 GiB".
func Format(n int64) string {
	value, unit := float64(n), "B"
	for i := 0; value >= 1024 && i < len(prefixes); i++ {
		value, unit = value/1024, prefixes[i:i+1]+"iB"
	}
	return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + " " + unit
}

// Parse reads a number and a unit, in any letter case. "2GiB", "2Gi" and "2G" are
// powers of 1024, and "2GB" is a power of 1000. A bare number counts bytes.
func Parse(text string) (int64, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	unit := strings.TrimLeft(text, "0123456789.")
	value, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	unit = strings.TrimSpace(unit)
	known := unit == "" || unit == "B"
	for i, prefix := range prefixes {
		switch p := string(prefix); unit {
		case p, p + "I", p + "IB":
			value, known = value*math.Pow(1024, float64(i+1)), true
		case p + "B":
			value, known = value*math.Pow(1000, float64(i+1)), true
		}
	}
	if err != nil || !known || value >= math.MaxInt64 {
		return 0, errors.New("give a size such as 512MiB or 2GiB")
	}
	return int64(math.Ceil(value)), nil
}
