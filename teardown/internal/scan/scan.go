package scan

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// maxListings bounds a pass on a machine whose processes never hold still.
const maxListings = 6

// ErrStuck means that a pass made no progress for Scanner.Timeout.
var ErrStuck = errors.New("the scan of processes did not finish")

// Query asks for the processes of one tree.
type Query struct {
	Marker proc.Marker
	Since  uint64
	Leader *proc.Guard // nil if it is not our child
	Known  map[int]proc.Handle
}

type request struct {
	Query
	found []proc.Member
	err   error
	done  chan struct{}
}

// Scan returns the members that q does not know yet, from a pass that begins
// after the call. One pass serves all who wait. An error may come with members.
func (s *Scanner) Scan(q Query) ([]proc.Member, error) {
	r := &request{Query: q, done: make(chan struct{})}
	s.mu.Lock()
	s.waiting = append(s.waiting, r)
	if !s.scanning {
		s.scanning = true
		go s.serveScans()
	}
	s.mu.Unlock()

	// On a starved machine a pass is slow, and giving it up would leave the
	// survivors running. Only one that stands still is stuck.
	for before := int64(-1); ; {
		examined := s.examined.Load()
		if examined == before {
			break
		}
		select {
		case <-r.done:
			return r.found, r.err
		case <-time.After(s.Timeout):
			before = examined
		}
	}
	go func() {
		<-r.done
		for _, m := range r.found {
			m.Close()
		}
	}()
	return nil, ErrStuck
}

func (s *Scanner) serveScans() {
	for {
		s.mu.Lock()
		batch := s.waiting
		s.waiting, s.scanning = nil, len(batch) > 0
		s.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		err := newPass(s, batch).run()
		for _, r := range batch {
			r.err = err
			close(r.done)
		}
	}
}

// anchor is a process known to be in a tree. Its children and the session that
// it leads are in that tree too. They name it by PID, so they count only while
// holdsPID is true.
type anchor struct {
	owner    *request
	holdsPID func() bool
}

// pass is one look at all processes, for a batch of requests.
type pass struct {
	*Scanner
	since    uint64
	byMarker map[proc.Marker]*request
	anchors  map[int]anchor
	seen     map[proc.Entry]bool
	unowned  map[int]proc.Info
	err      error // the first failure that may have hidden a member
}

func newPass(s *Scanner, batch []*request) *pass {
	p := &pass{
		Scanner: s, since: math.MaxUint64,
		byMarker: map[proc.Marker]*request{}, anchors: map[int]anchor{},
		seen: map[proc.Entry]bool{}, unowned: map[int]proc.Info{},
	}
	for _, r := range batch {
		p.since = min(p.since, r.Since)
		p.byMarker[r.Marker] = r
		if r.Leader != nil && r.Leader.HoldsPID() {
			p.anchors[r.Leader.ID.PID] = anchor{r, r.Leader.HoldsPID}
		}
		for pid, m := range r.Known {
			if !m.Gone() {
				p.anchor(pid, r, m)
			}
		}
	}
	return p
}

func (p *pass) anchor(pid int, r *request, h proc.Handle) {
	p.anchors[pid] = anchor{r, func() bool { return !h.Gone() }}
}

// run lists the processes until a listing shows no new one that could be ours:
// any such process may have forked and exited before we came to read it.
func (p *pass) run() error {
	self := os.Getpid()
	for range maxListings {
		all, settled, err := p.List()
		if err != nil {
			return err
		}
		if len(p.births) > 2*len(all) {
			p.forgetAllBut(all)
		}
		for _, e := range all {
			if birth, ok := p.births[e]; ok && birth < p.since || p.seen[e] || e.PID == self {
				continue
			}
			p.seen[e] = true
			p.examined.Add(1)
			if p.examine(e) {
				settled = false
			}
		}
		if p.followDescent(); settled {
			break
		}
	}
	return p.err
}

func (p *pass) forgetAllBut(all []proc.Entry) {
	births := make(map[proc.Entry]uint64, len(all))
	for _, e := range all {
		if birth, ok := p.births[e]; ok {
			births[e] = birth
		}
	}
	p.births = births
}

// examine claims e if it is ours, and reports whether it could have been.
func (p *pass) examine(e proc.Entry) (candidate bool) {
	if p.isAnchor(e.PID) || p.isLeader(e.PID) {
		return false
	}
	info, err := p.Inspect(e.PID)
	if err != nil {
		p.note(err)
		return true
	}
	if e.Serial != 0 {
		p.births[e] = info.Start
	}
	if info.Start >= p.since && !info.Dead {
		if p.ownerOf(e.PID, info) != nil {
			p.claim(e.PID)
		} else {
			p.unowned[e.PID] = info
		}
	}
	return info.Start >= p.since
}

// note keeps a failure to read a process, unless the process has exited or is
// someone else's.
func (p *pass) note(err error) {
	if p.err == nil && !errors.Is(err, syscall.ESRCH) && !errors.Is(err, fs.ErrPermission) {
		p.err = err
	}
}

// ownerOf returns the request whose tree the process is in, or nil.
func (p *pass) ownerOf(pid int, info proc.Info) *request {
	if r := p.anchorOf(info); r != nil {
		return r
	}
	if p.isLeader(info.Session) {
		return nil // it is in a tree of ours that is not being stopped
	}
	markers, err := proc.TimedRead(&p.hung, p.Timeout/2, pid, p.Markers)
	p.note(err)
	for _, m := range slices.Backward(markers) {
		if r := p.byMarker[m]; r != nil {
			return r
		}
	}
	return nil
}

func (p *pass) isAnchor(pid int) bool {
	a, ok := p.anchors[pid]
	return ok && a.holdsPID()
}

func (p *pass) anchorOf(info proc.Info) *request {
	for _, pid := range [...]int{info.Session, info.Parent} {
		if p.isAnchor(pid) {
			return p.anchors[pid].owner
		}
	}
	return nil
}

// claim opens a process that looked like ours, and only then decides:
// what was read before may have described an earlier owner of the PID.
func (p *pass) claim(pid int) {
	p.examined.Add(1)
	h, err := p.Open(pid)
	if err != nil {
		p.note(err)
		return
	}
	var owner *request
	info, err := p.Inspect(pid)
	if p.note(err); err == nil {
		owner = p.ownerOf(pid, info)
	}
	if owner == nil || h.Gone() || p.isLeader(pid) {
		h.Close()
		return
	}
	owner.found = append(owner.found, proc.Member{Handle: h, Name: info.Name})
	p.anchor(pid, owner, h)
}

// followDescent claims the processes that were examined before their anchor was.
func (p *pass) followDescent() {
	for again := true; again; {
		again = false
		for pid, info := range p.unowned {
			if p.anchorOf(info) == nil {
				continue
			}
			delete(p.unowned, pid)
			if !p.isAnchor(pid) {
				again = true
				p.claim(pid)
			}
		}
	}
}
