package teardown

import (
	"errors"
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

	limit := time.NewTimer(s.patience)
	defer limit.Stop()
	select {
	case <-r.done:
		return r.found, r.err
	case <-limit.C:
		go func() {
			<-r.done
			for _, m := range r.found {
				m.close()
			}
		}()
		return nil, errScanStuck
	}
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

// run lists the processes again whenever one may have slipped through: born
// during the listing, or forked by one that exited before we could read it.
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
			if !p.examine(e) {
				settled = false
			}
		}
		if p.followDescent() && settled {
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

// examine claims e if it is ours. It returns false if e exited too soon to tell.
func (p *pass) examine(e entry) bool {
	if a, ok := p.anchors[e.pid]; ok && a.holdsPID() || p.isLeader(e.pid) {
		return true
	}
	info, err := p.inspect(e.pid)
	if err != nil {
		return p.tolerate(err)
	}
	if e.serial != 0 {
		p.births[e] = info.start
	}
	if info.start < p.since {
		return true
	}
	if info.dead {
		return false
	}
	owner, err := p.ownerOf(e.pid, info)
	if owner != nil {
		return p.claim(e.pid)
	}
	p.unowned[e.pid] = info
	return p.tolerate(err)
}

// tolerate notes a failure to read a process, and returns false if the cause
// is that it has exited. One that we may not read is someone else's.
func (p *pass) tolerate(err error) bool {
	if errors.Is(err, syscall.ESRCH) {
		return false
	}
	if p.err == nil && !errors.Is(err, fs.ErrPermission) {
		p.err = err
	}
	return true
}

// ownerOf returns the request whose tree the process is in, or nil.
func (p *pass) ownerOf(pid int, info procInfo) (*request, error) {
	if r := p.anchorOf(info); r != nil {
		return r, nil
	}
	if p.isLeader(info.session) {
		return nil, nil // it is in a tree of ours that is not being stopped
	}
	markers, err := p.markers(pid)
	for _, m := range slices.Backward(markers) {
		if r := p.byMarker[m]; r != nil {
			return r, nil
		}
	}
	return nil, err
}

func (p *pass) anchorOf(info procInfo) *request {
	for _, pid := range [...]int{info.session, info.parent} {
		if a, ok := p.anchors[pid]; ok && a.holdsPID() {
			return a.owner
		}
	}
	return nil
}

// claim takes hold of a process that looked like ours, and only then decides:
// what was read before may have described an earlier owner of the PID. It
// returns false if the process has exited.
func (p *pass) claim(pid int) bool {
	h, err := p.open(pid)
	if err != nil {
		return p.tolerate(err)
	}
	var owner *request
	info, err := p.inspect(pid)
	if err == nil {
		owner, err = p.ownerOf(pid, info)
	}
	if gone := h.gone(); gone || owner == nil || p.isLeader(pid) {
		h.close()
		return p.tolerate(err) && !gone
	}
	owner.found = append(owner.found, &member{handle: h, name: info.name, group: info.group})
	p.anchor(pid, owner, h)
	return true
}

// followDescent claims the processes that were examined before their anchor was.
func (p *pass) followDescent() (settled bool) {
	settled = true
	for again := true; again; {
		again = false
		for pid, info := range p.unowned {
			if p.anchorOf(info) == nil {
				continue
			}
			delete(p.unowned, pid)
			if a, ok := p.anchors[pid]; !ok || !a.holdsPID() {
				again = true
				settled = p.claim(pid) && settled
			}
		}
	}
	return settled
}
