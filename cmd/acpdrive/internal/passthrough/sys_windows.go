package passthrough

import "os"

// hungUp never fires: Windows tells of a broken pipe only to who reads or writes it.
func hungUp(*os.File, bool) <-chan struct{} { return nil }

func signalNumber(string) int { return 0 }
