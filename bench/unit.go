package main

import (
	"math"
	"strconv"
	"time"
)

// A unit words a figure.
type unit struct {
	size   float64
	suffix string
}

var (
	count     = unit{1, ""}
	times     = unit{1, "×"}
	percent   = unit{0.01, "%"}
	micros    = unit{float64(time.Microsecond), " µs"}
	millis    = unit{float64(time.Millisecond), " ms"}
	seconds   = unit{float64(time.Second), " s"}
	kibibytes = unit{1 << 10, " KiB"}
	mebibytes = unit{1 << 20, " MiB"}
)

const unmeasured = "–"

// of gives three significant digits, or the whole number if it has more.
func (u unit) of(value float64) string {
	if math.IsNaN(value) {
		return unmeasured
	}
	if value /= u.size; math.Abs(value) >= 100 {
		value = math.Round(value)
	} else {
		value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64) + u.suffix
}

// A bound is what a figure should reach, in its unit. The zero bound asks nothing.
type bound struct {
	sign  string
	limit float64
}

func atLeast(limit float64) bound { return bound{"≥", limit} }
func atMost(limit float64) bound  { return bound{"≤", limit} }

// verdict gives the bound and whether the value reaches it.
func (b bound) verdict(value float64, u unit) string {
	if b.sign == "" {
		return ""
	}
	limit := b.limit * u.size
	text := b.sign + " " + u.of(limit)
	switch {
	case math.IsNaN(value):
		return text
	case value == limit || value > limit == (b.sign == "≥"):
		return text + ": yes"
	}
	return text + ": **no**"
}
