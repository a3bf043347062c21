package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/bench/internal/work"
	"github.com/acpdrive/acpdrive/teardown"
)

// A row measures one thing, and adds it to the report.
type row struct {
	name string
	run  func(*bench)
}

var rows = []row{
	{"chunks", chunks},
	{"acp-v2", acpV2},
	{"trickle", trickle},
	{"mix", mix},
	{"prompt", prompt},
	{"read", func(b *bench) { request(b, work.Read, "File read") }},
	{"permission", func(b *bench) { request(b, work.Permission, "Permission request") }},
	{"large", large},
	{"huge", huge},
	{"idle", idle},
	{"start", start},
	{"confine", confine},
	{"stop", stop},
	{"slow", slow},
	{"watchers", watchers},
	{"million", million},
	{"scale-updates", func(b *bench) {
		scale(b, "Updates in a turn", 10000, func(n int) work.Job { return turns(work.Chunks, n, 2, 10) })
	}},
	{"scale-sessions", func(b *bench) { scale(b, "Sessions of an agent", 100, fleet(work.Sessions)) }},
	{"scale-agents", func(b *bench) { scale(b, "Agents", 100, fleet(work.Agents)) }},
	{"scale-receipts", func(b *bench) { scale(b, "Orphans reaped by their receipts", 100, fleet(work.Receipts)) }},
	{"scale-batch", func(b *bench) { scale(b, "Batch tasks", 100, fleet(work.Batch, b.build(cli), b.build(fastAgent))) }},
	{"keeper", keeperCost},
	{"exec", execCost},
	{"watch", watch},
	{"runaway", runaway},
}

func rowNames() (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

func turns(kind string, size, warm, n int) work.Job {
	return work.Job{Kind: work.Turns, Turn: work.Turn{Kind: kind, N: size}, Warm: warm, N: n}
}

func fleet(kind string, agent ...string) func(n int) work.Job {
	return func(n int) work.Job {
		return work.Job{Kind: kind, Agent: agent, Turn: work.Turn{Kind: work.Chunks, N: 100}, N: n}
	}
}

// get is NaN for what was not measured, and so is all that is derived from it.
func get(f work.Figures, m work.Metric) float64 {
	if value, ok := f[m]; ok {
		return value
	}
	return math.NaN()
}

// results are the medians of one job, by client.
type results map[client]work.Figures

// compare gives the job to every client but those that cannot do it.
func (b *bench) compare(job work.Job, unable ...client) results {
	return b.compareOver(b.rounds, job, unable...)
}

// roundTrips is compare with more rounds.
func (b *bench) roundTrips(job work.Job) results { return b.compareOver(b.roundTripRounds(), job) }

// A round trip is mostly the kernel waking threads, and a few rounds do not settle
// its median.
func (b *bench) roundTripRounds() int { return max(b.rounds, b.size(41)) }

func (b *bench) compareOver(rounds int, job work.Job, unable ...client) results {
	var trials []trial
	for _, c := range clients {
		if !slices.Contains(unable, c) {
			trials = append(trials, trial{c, job})
		}
	}
	r := results{}
	for i, figures := range b.measure(rounds, trials...) {
		r[trials[i].client] = figures
	}
	return r
}

// lead returns how many times more the other client takes than ours.
func (r results) lead(other client, m work.Metric) float64 { return get(r[other], m) / get(r[ours], m) }

// turnSize stays under the 1,024 queued updates at which coder's client hangs up.
const turnSize = 1000

// stream compares the CPU time of an update.
func stream(b *bench, title, kind string, n int) results {
	job := turns(kind, turnSize, b.size(20), b.size(n))
	r := b.compare(job)
	b.report.compare(title+", CPU an update", r, work.CPU, job.N*turnSize, micros, kind != work.Trickle)
	return r
}

func chunks(b *bench) {
	const title, n = "Text chunks", 100
	r := stream(b, title, work.Chunks, n)
	updates := b.size(n) * turnSize
	b.report.compare(title+", allocations an update", r, work.Allocs, updates, count, false)
	b.report.target(title+": less CPU than coder", r.lead(coder, work.CPU), times, atLeast(30), bound{})
	b.report.target(title+": the bare pipe's CPU", 1/r.lead(pipe, work.CPU), times, bound{}, atMost(3))
	b.report.target(title+": less CPU than TypeScript", r.lead(typescript, work.CPU), times, atLeast(5), bound{})
	b.report.target(title+": allocations a chunk", get(r[ours], work.Allocs)/float64(updates), count, atMost(3), bound{})

	job := turns(work.Chunks, turnSize, b.size(20), b.size(n))
	job.OnUpdate = true
	hooked := b.measure(b.rounds, trial{ours, job})[0]
	b.report.cost("A text chunk through `OnUpdate` instead of `Updates`, CPU", micros.of(get(hooked, work.CPU)/float64(updates)))
}

func acpV2(b *bench) {
	v1 := turns(work.Chunks, turnSize, b.size(20), b.size(500))
	v2 := v1
	v2.Protocol = 2
	f := b.measure(b.rounds, trial{ours, v1}, trial{ours, v2})
	for i, version := range []string{"v1", "v2"} {
		b.report.cost("A text chunk in ACP "+version+", CPU", micros.of(get(f[i], work.CPU)/float64(v1.N*turnSize)))
	}
	b.report.target("A text chunk in ACP v2: the CPU of one in v1", get(f[1], work.CPU)/get(f[0], work.CPU), times, atMost(1.5), bound{})
}

func trickle(b *bench) { stream(b, "Text chunks written one by one", work.Trickle, 20) }

func mix(b *bench) {
	r := stream(b, "Tool mix", work.Mix, 20)
	b.report.target("Tool mix: less CPU than coder", r.lead(coder, work.CPU), times, atLeast(30), bound{})
	b.report.target("Tool mix: the bare pipe's CPU", 1/r.lead(pipe, work.CPU), times, bound{}, atMost(3))
	b.report.target("Tool mix: less CPU than TypeScript", r.lead(typescript, work.CPU), times, atLeast(6), bound{})
}

func prompt(b *bench) {
	r := b.roundTrips(turns(work.Chunks, 0, b.size(3000), b.size(2000)))
	b.report.compare("Empty prompt, p50", r, work.P50, 1, micros, true)
	b.report.target("Empty prompt: faster than coder", r.lead(coder, work.P50), times, atLeast(1), bound{})
}

func request(b *bench, kind, title string) {
	r := b.roundTrips(turns(kind, b.size(1500), 1, 1))
	b.report.compare(title+", p50", r, work.Latency, 1, micros, true)
	b.report.target(title+": faster than coder", r.lead(coder, work.Latency), times, atLeast(1), bound{})
}

func large(b *bench) {
	job := turns(work.Large, b.size(8<<20), 2, 3)
	r := b.compare(job)
	b.report.compare("One 8 MiB message, CPU", r, work.CPU, job.N, millis, true)
	b.report.target("8 MiB message: less CPU than coder", r.lead(coder, work.CPU), times, atLeast(7), bound{})
	b.report.target("8 MiB message: less CPU than TypeScript", r.lead(typescript, work.CPU), times, bound{}, atLeast(1))
}

func huge(b *bench) {
	r := b.compare(turns(work.Large, b.size(32<<20), 0, 1), coder, coderV2)
	b.report.compare("One 32 MiB message, peak memory", r, work.Peak, 1, mebibytes, false)
	b.report.target("32 MiB message: peak memory", get(r[ours], work.Peak), mebibytes, atMost(150), bound{})
}

func idleJob(b *bench, turn work.Turn) work.Job {
	return work.Job{Kind: work.Idle, Turn: turn, Warm: b.size(20), N: b.size(100)}
}

func idle(b *bench) {
	r := b.compare(idleJob(b, work.Turn{Kind: work.Chunks, N: 1}), pipe)
	b.report.compare("Idle agent, heap", r, work.Heap, 1, kibibytes, false)
	bursts := b.measure(b.rounds,
		trial{ours, idleJob(b, work.Turn{Kind: work.Mix, N: turnSize})},
		trial{ours, idleJob(b, work.Turn{Kind: work.Large, N: 1 << 20})})
	b.report.target("Idle agent: heap", get(r[ours], work.Heap), kibibytes, atMost(16), bound{})
	b.report.target("Idle agent: heap after a burst", max(get(bursts[0], work.Heap), get(bursts[1], work.Heap)), kibibytes, atMost(16), bound{})
	// The runtime adds a thread now and then whatever the host does.
	b.report.target("Idle agent: threads", math.Round(get(r[ours], work.Threads)*10)/10, count, atMost(0), bound{})
	b.report.cost("An idle agent's goroutine stacks, beside its heap", kibibytes.of(get(r[ours], work.Stack)))
	b.report.cost("An agent's descriptors in the host", count.of(get(r[ours], work.Descriptors)))
}

func start(b *bench) {
	job := work.Job{Kind: work.Start, Agent: []string{b.build(stubAgent)}, Turn: work.Turn{Kind: "hello"}, Warm: b.size(10), N: b.size(100)}
	receipts, own, named := job, job, job
	receipts.Receipts, own.Keeper, named.KeeperPath = true, true, b.build(keeper)
	if b.err != nil {
		return
	}
	defer b.crowd(b.size(1000))()
	f := b.measure(b.rounds, trial{pipe, job}, trial{ours, job}, trial{ours, receipts}, trial{ours, own}, trial{ours, named})
	for i, with := range []string{"bare `os/exec`", "acpdrive", "receipts", "the host's binary as keeper", "`acpdrive-keeper`"} {
		b.report.cost("Start, one turn and close with "+with+", p50", millis.of(get(f[i], work.P50)))
	}
	b.report.target("Start, one turn and close: bare `os/exec`'s time", get(f[1], work.P50)/get(f[0], work.P50), times, atMost(3), atMost(1.5))
}

// confine times a whole life, since the temporary folder's removal is a cost too.
func confine(b *bench) {
	if support, _ := teardown.SupportedConfinement(nil); support.Missing != "" {
		b.report.cost("Confinement", "not measured: "+support.Missing)
		return
	}
	free := work.Job{Kind: work.Start, Agent: []string{b.build(stubAgent)}, Turn: work.Turn{Kind: "hello"}, Warm: b.size(10), N: b.size(100)}
	kept := free
	kept.KeeperPath = b.build(keeper)
	for _, job := range []work.Job{free, kept} {
		confined, title := job, "Confinement: time added to a start and a close"
		if confined.Confine = true; job.KeeperPath != "" {
			title += ", with a keeper"
		}
		f := b.measure(b.rounds, trial{ours, job}, trial{ours, confined})
		b.report.target(title, get(f[1], work.P50)-get(f[0], work.P50), millis, atMost(1), bound{})
	}
}

func stop(b *bench) {
	f := b.measure(min(b.rounds, 3), trial{ours, fleet(work.Stop)(b.size(1000))})[0]
	b.report.target("Stop 1,000 agents: time beyond one grace", get(f, work.Wall)-float64(work.Grace), seconds, atMost(0.5), atMost(0.1))
}

func slow(b *bench) {
	f := b.measure(1, trial{ours, work.Job{Kind: work.Slow, Turn: work.Turn{Kind: work.Chunks, N: b.size(20000)}, N: 1}})[0]
	// The agent's one pipe carries the burst first, which no client can help.
	b.report.target("Slow consumer: another session's longest wait, as a share of the backlog's", get(f, work.Worst)/get(f, work.Wall), percent, atMost(1), bound{})
	b.report.cost("Another session's empty prompt beside the slow consumer, p50", micros.of(get(f, work.P50)))
}

func watchers(b *bench) {
	for _, load := range []struct {
		title, kind string
		turns       int
	}{{"A text chunk", work.Chunks, 100}, {"An update of the tool mix", work.Mix, 20}} {
		one := turns(load.kind, turnSize, b.size(20), b.size(load.turns))
		one.Kind, one.Watchers = work.Watchers, 1
		ten := one
		ten.Watchers = 10
		f := b.measure(b.rounds, trial{ours, one}, trial{ours, ten})
		each := func(f work.Figures) string { return micros.of(get(f, work.CPU) / float64(one.N*turnSize)) }
		b.report.cost(load.title+" to one watcher, and to ten, CPU", each(f[0])+", "+each(f[1]))
	}
}

func million(b *bench) {
	f := b.measure(1,
		trial{ours, turns(work.Mix, turnSize, 0, b.size(100))},
		trial{ours, turns(work.Mix, turnSize, 0, b.size(1000))},
		trial{ours, turns(work.Chunks, b.size(1000000), 0, 1)})
	for i, after := range []string{"100,000 updates of the tool mix", "a million of them", "one turn of a million chunks"} {
		b.report.cost("The host after "+after+": live heap, and peak memory",
			fmt.Sprintf("%s, %s", kibibytes.of(get(f[i], work.Heap)), mebibytes.of(get(f[i], work.Peak))))
	}
}

func scale(b *bench, title string, usual int, job func(n int) work.Job) {
	n := b.size(usual)
	f := b.measure(min(b.rounds, 3), trial{ours, job(n)}, trial{ours, job(10 * n)})
	b.report.scale(title, n, f[0], f[1])
}

func keeperCost(b *bench) {
	own := idleJob(b, work.Turn{Kind: work.Chunks, N: 1})
	named := own
	own.Keeper, named.KeeperPath, named.Receipts = true, b.build(keeper), true
	f := b.measure(min(b.rounds, 3), trial{ours, own}, trial{ours, named})
	b.report.cost("A keeper's memory (PSS), as the host's binary", mebibytes.of(get(f[0], work.ChildMemory)))
	b.report.cost("A keeper's memory (PSS), as `acpdrive-keeper`", mebibytes.of(get(f[1], work.ChildMemory)))
	b.report.cost("A keeper's threads", count.of(get(f[1], work.ChildThreads)))
	b.report.cost("An agent's descriptors in the host, with a keeper and a receipt", count.of(get(f[1], work.Descriptors)))
}

func execCost(b *bench) {
	direct := turns(work.Chunks, 0, b.size(3000), b.size(2000))
	through := direct
	through.Agent = []string{"env", "ACPDRIVE_STATE_DIR=" + b.dir, b.build(cli), "exec", "--", b.build(fastAgent)}
	f := b.measure(b.roundTripRounds(), trial{ours, direct}, trial{ours, through})
	b.report.target("`acpdrive exec`: time added to a round trip", get(f[1], work.P50)-get(f[0], work.P50), micros, atMost(20), bound{})
}

func watch(b *bench) {
	free := fleet(work.Watch, b.build(fastAgent))(b.size(100))
	free.Span = time.Duration(b.size(5000)) * time.Millisecond
	limited := free
	limited.MaxMemory = 256 << 20
	if b.err != nil {
		return
	}
	defer b.crowd(b.size(1000))()
	f := b.measure(min(b.rounds, 3), trial{ours, limited}, trial{ours, free})
	share := func(f work.Figures) float64 { return get(f, work.CPU) / get(f, work.Wall) }
	b.report.target("Watching 100 idle agents among 1,000 other processes: share of a core", share(f[0]), percent, atMost(1), bound{})
	b.report.cost("The same agents with no limit: share of a core", percent.of(share(f[1])))
}

func runaway(b *bench) {
	job := work.Job{Kind: work.Runaway, Agent: []string{b.build(fastAgent)}, MaxMemory: 256 << 20, N: b.size(5)}
	if b.err != nil {
		return
	}
	defer b.crowd(b.size(1000))()
	f := b.measure(1, trial{ours, job})[0]
	b.report.target("A tool that grows by 200 MiB a second: memory past the limit, at worst", get(f, work.Overshoot), mebibytes, atMost(100), bound{})
}
