package teardown

// herald tells the caller's Logger and OnSignal of signals, in order and off the
// ladder's goroutine: one that blocks must not keep a process alive. It is for
// one goroutine at a time.
type herald struct {
	told chan struct{} // closed when all so far has been told; nil if nothing was sent
}

func (h *herald) announce(o *Options, sent ...Signal) {
	if len(sent) == 0 {
		return
	}
	earlier, told := *h, make(chan struct{})
	h.told = told
	go func() {
		defer close(told)
		earlier.wait()
		for _, s := range sent {
			if s.Name == string(sigKill) {
				o.Logger.Warn("process did not exit; sent KILL", "pid", s.PID, "group", s.Group)
			}
			if o.OnSignal != nil {
				o.OnSignal(s)
			}
		}
	}()
}

// wait returns when all that was announced has been told.
func (h *herald) wait() {
	if h.told != nil {
		<-h.told
	}
}
