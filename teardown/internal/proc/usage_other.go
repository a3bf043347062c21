//go:build !linux && !darwin && !windows

package proc

import "time"

func (NativeGauge) Clock(int) (time.Duration, error) { return 0, errPlatform }
func (NativeGauge) Usage(int) (Usage, error)         { return Usage{}, errPlatform }
func (NativeGauge) Share(int) (int64, error)         { return 0, errPlatform }

func CommandLine(int) []string           { return nil }
func ListeningPorts([]int) map[int][]int { return nil }
func StartTime(Identity) time.Time       { return time.Time{} }
func Now() Moment                        { return Moment{} }
