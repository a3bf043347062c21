package proc

import "golang.org/x/sys/unix"

// adopted is a Handle on a child of the keeper. A child keeps its PID until the
// keeper reaps it, so this needs no descriptor and nothing from /proc.
type adopted struct {
	reaper *Subreaper
	pid    int
}

// child returns a handle on the process, or nil if it is not a live child of ours.
func (r *Subreaper) child(pid int) *adopted {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !isLiveChild(pid) {
		return nil
	}
	if r.adopted == nil {
		r.adopted = map[int]*adopted{}
	}
	if r.adopted[pid] == nil {
		r.adopted[pid] = &adopted{r, pid}
	}
	return r.adopted[pid]
}

func isLiveChild(pid int) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && !isExit(&info)
}

// probeChildren finds children where /proc lists none, by asking the kernel
// about one PID after another. The tree's PIDs follow the leader's, or start
// again from 1, so it takes a stretch of each range in turn. It stops at the
// first stretch that holds a child.
func (r *Subreaper) probeChildren() (pids []int) {
	const pidLimit, stretch = 1 << 22, 1 << 13 // the first is PID_MAX_LIMIT
	probe := func(from, limit int) {
		for pid := from; pid < min(from+stretch, limit); pid++ {
			if isLiveChild(pid) {
				pids = append(pids, pid)
			}
		}
	}
	for n := 0; n < pidLimit && len(pids) == 0 && !r.Reap(); n += stretch {
		probe(1+n, r.Leader.ID.PID)
		probe(r.Leader.ID.PID+n, pidLimit)
	}
	return pids
}

// alive is for a caller that holds the reaper's lock.
func (a *adopted) alive() bool { return a.reaper.adopted[a.pid] == a && isLiveChild(a.pid) }

func (a *adopted) Signal(s Signal) error {
	a.reaper.mu.Lock()
	defer a.reaper.mu.Unlock()
	if !a.alive() {
		return unix.ESRCH
	}
	return unix.Kill(a.pid, s.number())
}

func (a *adopted) Gone() bool {
	a.reaper.mu.Lock()
	defer a.reaper.mu.Unlock()
	return !a.alive()
}

func (a *adopted) Identity() Identity { return Identity{PID: a.pid} }
func (a *adopted) Close()             {}
