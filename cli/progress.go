package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/pipeline"
)

const (
	// plainInterval spaces the progress lines that stand in for bars in a log.
	plainInterval = 10 * time.Second
	// barDelay keeps quick runs from paying for, and flashing, bars.
	barDelay = 200 * time.Millisecond
	// maxListedInstances is the size past which a matrix gets one line, not one for each instance.
	maxListedInstances = 12
)

// progress shows a run on standard error: a line for each finished stage and, on a terminal, a bar for
// each running one.
type progress struct {
	mu        sync.Mutex
	out       io.Writer
	nameWidth int
	instances map[string]int // by stage
	finished  map[string][]*pipeline.Result
	running   map[string]*activity // by instance, or by stage for a large matrix
	bars      *mpb.Progress        // nil until barDelay has passed on a terminal
	barTimer  *time.Timer
	closed    bool
}

type activity struct {
	done, total int
	started     time.Time
	lastLine    time.Time
	bar         *mpb.Bar
}

func (a *app) newProgress(study *pipeline.Study) *progress {
	p := &progress{out: a.stderr, instances: map[string]int{}, finished: map[string][]*pipeline.Result{}, running: map[string]*activity{}}
	for _, instances := range study.ByStage() {
		p.instances[instances[0].StageName] = len(instances)
		for _, in := range instances {
			p.nameWidth = min(max(p.nameWidth, len(p.label(in))), 32)
		}
	}
	if terminalWidth(a.stderr) > 0 {
		p.barTimer = time.AfterFunc(barDelay, p.startBars)
	}
	return p
}

func (p *progress) grouped(in *pipeline.Instance) bool {
	return p.instances[in.StageName] > maxListedInstances
}

func (p *progress) label(in *pipeline.Instance) string {
	if p.grouped(in) {
		return in.StageName
	}
	return in.Name
}

func (p *progress) startBars() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.bars = mpb.New(mpb.WithOutput(p.out), mpb.WithWidth(30))
	p.out = p.bars
	for label, a := range p.running {
		p.draw(label, a)
	}
}

func (p *progress) draw(label string, a *activity) {
	if p.bars == nil {
		return
	}
	if a.bar == nil {
		counts := func(s decor.Statistics) string {
			if s.Total <= 0 {
				return ""
			}
			return fmt.Sprintf("%d/%d ", s.Current, s.Total)
		}
		a.bar = p.bars.AddBar(0,
			mpb.PrependDecorators(decor.Name(fmt.Sprintf("%-9s %-*s ", "running", p.nameWidth, escape.Line(label)))),
			mpb.AppendDecorators(decor.Any(counts), decor.NewElapsed(decor.ET_STYLE_GO, a.started)))
	}
	a.bar.SetTotal(int64(a.total), false)
	a.bar.SetCurrent(int64(a.done))
}

func (p *progress) handle(e pipeline.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	label := p.label(e.Instance)
	switch e.Type {
	case pipeline.Started:
		if p.running[label] == nil {
			p.running[label] = &activity{started: time.Now(), lastLine: time.Now()}
			p.draw(label, p.running[label])
		}
	case pipeline.Progressed:
		if !p.grouped(e.Instance) {
			p.advance(label, e.Done, e.Total)
		}
	case pipeline.Logged:
		p.line("", e.Instance.Name, e.Message)
	case pipeline.Finished:
		p.finish(label, e.Result)
	}
}

func (p *progress) advance(label string, done, total int) {
	a := p.running[label]
	if a == nil {
		return
	}
	a.done, a.total = done, total
	p.draw(label, a)
	if p.bars == nil && time.Since(a.lastLine) > plainInterval {
		a.lastLine = time.Now()
		p.line("running", label, fmt.Sprintf("%d of %d", done, total))
	}
}

func (p *progress) finish(label string, r *pipeline.Result) {
	if !p.grouped(r.Instance) {
		p.stop(label)
		p.report(r)
		return
	}
	if r.Err != nil {
		p.report(r)
	}
	p.finished[label] = append(p.finished[label], r)
	results := p.finished[label]
	p.advance(label, len(results), p.instances[label])
	if len(results) == p.instances[label] {
		p.reportMatrix(label)
	}
}

func (p *progress) reportMatrix(label string) {
	results := p.finished[label]
	delete(p.finished, label)
	p.stop(label)
	p.line("matrix", label, tally(results))
	warned := map[string]bool{}
	for _, result := range results {
		for _, warning := range warningsOf(result) {
			if !warned[warning] {
				warned[warning] = true
				p.line("warning", result.Name, warning)
			}
		}
	}
}

func (p *progress) stop(label string) {
	if a := p.running[label]; a != nil && a.bar != nil {
		a.bar.Abort(true)
	}
	delete(p.running, label)
}

func warningsOf(r *pipeline.Result) []string {
	if r.Manifest == nil {
		return nil
	}
	return r.Manifest.Warnings
}

func (p *progress) report(r *pipeline.Result) {
	switch {
	case r.Status == pipeline.Cancelled:
	case r.Err != nil:
		p.line("failed", r.Name, "") // the run ends with why
	case r.Manifest == nil:
		p.line(string(r.Status), r.Name, r.Reason)
	default:
		p.line(string(r.Status), r.Name, describe(r))
		for _, note := range r.Manifest.Notes {
			p.line("", "", note)
		}
	}
	for _, warning := range warningsOf(r) {
		p.line("warning", r.Name, warning)
	}
}

func describe(r *pipeline.Result) string {
	var facts []string
	if main := r.Manifest.Port(pipeline.Main); main.IsTable {
		facts = append(facts, readable.Count(main.Rows, "row"))
	}
	if r.Units.Computed < r.Units.Total {
		facts = append(facts, fmt.Sprintf("%d of %d units computed", r.Units.Computed, r.Units.Total))
	}
	if r.Status == pipeline.Ran {
		facts = append(facts, fmt.Sprintf("%.2f s", r.Seconds))
	}
	return strings.Join(facts, ", ")
}

func (p *progress) line(status, name, text string) {
	line := fmt.Sprintf("%-9s %-*s  %s", status, p.nameWidth, escape.Line(name), escape.Lines(text))
	fmt.Fprintln(p.out, strings.TrimRight(line, " "))
}

// logf shows news that belongs to no one stage.
func (p *progress) logf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.out, escape.Lines(fmt.Sprintf(format, args...)))
}

func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.barTimer != nil {
		p.barTimer.Stop()
	}
	for _, label := range slices.Sorted(maps.Keys(p.finished)) { // the run took only some of their instances
		p.reportMatrix(label)
	}
	for label := range p.running {
		p.stop(label)
	}
	if p.bars != nil {
		p.bars.Wait()
	}
}

// tally counts results by status, as in "3 ran, 2 cached."
func tally(results []*pipeline.Result) string {
	counts := map[pipeline.Status]int{}
	for _, r := range results {
		if r.Err != nil {
			counts[pipeline.Failed]++
		} else {
			counts[r.Status]++
		}
	}
	var parts []string
	for _, status := range []pipeline.Status{pipeline.Ran, pipeline.Cached, pipeline.Failed, pipeline.Skipped, pipeline.Cancelled} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return strings.Join(parts, ", ") + "."
}
