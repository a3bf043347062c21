package teardown

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"syscall"
	"time"
)

// maxListings bounds a pass on a machine whose processes never hold still.
const maxListings = 6

var errScanStuck = errors.New("the scan of processes did not finish")

// query asks for the processes of one tree.
type query struct {
	marker marker
	since  uint64
	leader *guard // nil if it is not our child
	known  map[int]*member
}

type request struct {
	query
	found []*member
	err   error
	done  chan struct{}
}

// scan returns the members that q does not know yet, from a pass that begins
// after the call. One pass serves all who wait. An error may come with members.
func (s *system) scan(q query) ([]*member, error) {
	r := &request{query: q, done: make(chan struct{})}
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
		case <-time.After(s.patience):
			before = examined
		}
	}
	go func() {
		<-r.done
		for _, m := range r.found {
			m.close()
		}
	}()
	return nil, errScanStuck
}

func (s *system) serveScans() {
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

// markersSoon is markers with a bound. Reading an environment blocks while its
// process is stuck in the kernel, say on a dead NFS mount, and one such stranger
// must not stop every sweep of the host. Its read is left waiting, and no second
// one is begun.
func (s *system) markersSoon(pid int) ([]marker, error) {
	if _, waiting := s.reading.LoadOrStore(pid, true); !waiting {
		var markers []marker
		done := make(chan error, 1)
		go func() {
			var err error
			markers, err = s.markers(pid)
			s.reading.Delete(pid)
			done <- err
		}()
		limit := time.NewTimer(s.patience / 2)
		defer limit.Stop()
		select {
		case err := <-done:
			return markers, err
		case <-limit.C:
		}
	}
	return nil, fmt.Errorf("reading the environment of process %d hangs", pid)
}

// anchor is a process of a tree. Its children are in that tree, and so is the
// session that it leads; but its number says so only while it has the number.
type anchor struct {
	owner    *request
	holdsPID func() bool
}

// pass is one look at all processes, for a batch of requests.
type pass struct {
	*system
	since    uint64
	byMarker map[marker]*request
	anchors  map[int]anchor
	seen     map[entry]bool
	unowned  map[int]procInfo
	err      error // the first failure that may have hidden a member
}

func newPass(s *system, batch []*request) *pass {
	p := &pass{
		system: s, since: math.MaxUint64,
		byMarker: map[marker]*request{}, anchors: map[int]anchor{},
		seen: map[entry]bool{}, unowned: map[int]procInfo{},
	}
	for _, r := range batch {
		p.since = min(p.since, r.since)
		p.byMarker[r.marker] = r
		if r.leader != nil && r.leader.holdsPID() {
			p.anchors[r.leader.id.PID] = anchor{r, r.leader.holdsPID}
		}
		for pid, m := range r.known {
			if !m.gone() {
				p.anchor(pid, r, m)
			}
		}
	}
	return p
}

func (p *pass) anchor(pid int, r *request, h handle) {
	p.anchors[pid] = anchor{r, func() bool { return !h.gone() }}
}

// run lists the processes until a listing shows no new one that could be ours:
// any such process may have forked and exited before we came to read it.
func (p *pass) run() error {
	self := os.Getpid()
	for range maxListings {
		all, settled, err := p.list()
		if err != nil {
			return err
		}
		if len(p.births) > 2*len(all) {
			p.forgetAllBut(all)
		}
		for _, e := range all {
			if birth, ok := p.births[e]; ok && birth < p.since || p.seen[e] || e.pid == self {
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

func (p *pass) forgetAllBut(all []entry) {
	births := make(map[entry]uint64, len(all))
	for _, e := range all {
		if birth, ok := p.births[e]; ok {
			births[e] = birth
		}
	}
	p.births = births
}

// examine claims e if it is ours, and reports whether it could have been.
func (p *pass) examine(e entry) (candidate bool) {
	if p.isAnchor(e.pid) || p.isLeader(e.pid) {
		return false
	}
	info, err := p.inspect(e.pid)
	if err != nil {
		p.note(err)
		return true
	}
	if e.serial != 0 {
		p.births[e] = info.start
	}
	if info.start >= p.since && !info.dead {
		if p.ownerOf(e.pid, info) != nil {
			p.claim(e.pid)
		} else {
			p.unowned[e.pid] = info
		}
	}
	return info.start >= p.since
}

// note keeps a failure to read a process, unless the process has exited or is
// someone else's.
func (p *pass) note(err error) {
	if p.err == nil && !errors.Is(err, syscall.ESRCH) && !errors.Is(err, fs.ErrPermission) {
		p.err = err
	}
}

// ownerOf returns the request whose tree the process is in, or nil.
func (p *pass) ownerOf(pid int, info procInfo) *request {
	if r := p.anchorOf(info); r != nil {
		return r
	}
	if p.isLeader(info.session) {
		return nil // it is in a tree of ours that is not being stopped
	}
	markers, err := p.markersSoon(pid)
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

func (p *pass) anchorOf(info procInfo) *request {
	for _, pid := range [...]int{info.session, info.parent} {
		if p.isAnchor(pid) {
			return p.anchors[pid].owner
		}
	}
	return nil
}

// claim takes hold of a process that looked like ours, and only then decides:
// what was read before may have described an earlier owner of the PID.
func (p *pass) claim(pid int) {
	p.examined.Add(1)
	h, err := p.open(pid)
	if err != nil {
		p.note(err)
		return
	}
	var owner *request
	info, err := p.inspect(pid)
	if p.note(err); err == nil {
		owner = p.ownerOf(pid, info)
	}
	if owner == nil || h.gone() || p.isLeader(pid) {
		h.close()
		return
	}
	owner.found = append(owner.found, &member{handle: h, name: info.name})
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
