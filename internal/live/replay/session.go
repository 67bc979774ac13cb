package replay

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	lockPoll = 200 * time.Millisecond
	// enoughRefusals, with no request served, show that the setup is wrong.
	enoughRefusals = 10
	// leastDrainPatience lets a backlog outlast a short time limit on requests.
	leastDrainPatience = 5 * time.Minute
)

// Session measures one server, a probe at a time. It waits for its turn, launches
// and connects only when the archive lacks a probe. Close it when done.
type Session struct {
	Target  Target
	Pacing  Pacing
	Archive *Archive
	// Launch is nil for a server that is already running.
	Launch *Launch
	// Calibrate measures the server's tokenizer before the first text prompt.
	Calibrate bool
	// ResetPath, if set, is posted to before each probe.
	ResetPath string
	// Overlap lets other measurements run on this machine at the same time.
	Overlap bool
	// Logf reports what is going on.
	Logf func(format string, args ...any)
	Dial Dialer
	// Authorize, if set, gives the target its secrets. A run that only reuses needs none.
	Authorize func(*Target) error

	turn   *flock.Flock
	server *server
	client *Client
	busy   bool // the last probe left requests on the server
	served bool // some probe has had a token from it
	// negotiated says that the other dialects have been tried, and dialect is the one to use.
	negotiated bool
	dialect    dialect
}

// Probe returns a stored measurement of load if the rules can judge one, and
// otherwise measures and stores one. row is the results row without its figures.
// A server that cannot be measured gives an [Unavailable] error.
func (s *Session) Probe(ctx context.Context, row results.Row, load *Load, rules Rules) (*Assessment, error) {
	assess := func(recording *Recording) (*Assessment, error) { return rules.Assess(row, load, recording) }
	if stored, err := s.Archive.take(load, assess); err != nil {
		return nil, err
	} else if stored != nil {
		stored.Reused = true
		return stored, nil
	}
	newWatcher := func() Watcher { return checkingSetup(rules.Watcher(load)) }
	for {
		recording, err := s.measure(ctx, load, newWatcher)
		if err != nil {
			return nil, err
		}
		if err := s.Archive.add(load, recording); err != nil {
			return nil, fmt.Errorf("storing the measurement: %w", err)
		}
		// A reply that was counted as overdue can prove, as the probe stops, to have
		// had its last token in time. If the verdict hangs on it, replay to the end.
		if assessment, err := assess(recording); assessment != nil || err != nil {
			return assessment, err
		}
		newWatcher = func() Watcher { return nil }
	}
}

func (s *Session) measure(ctx context.Context, load *Load, newWatcher func() Watcher) (*Recording, error) {
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	if s.Pacing.Concurrency > 0 {
		s.Logf("replaying %d requests, %d at a time", load.Len(), s.Pacing.Concurrency)
	} else {
		s.Logf("replaying %d requests over %s", load.Len(), load.arrival(load.Len()-1).Round(time.Second/10))
	}
	recording, err := s.client.Replay(ctx, load, s.Pacing, newWatcher())
	if err != nil {
		return nil, err
	}
	s.busy = slices.ContainsFunc(recording.Requests, Request.abandoned)
	if !s.served && !s.negotiated && mayBeMisworded(recording.Requests) {
		s.negotiated = true
		if s.client.negotiate(ctx, s.Pacing.Timeout) {
			s.dialect = s.client.dialect
			s.Logf("the server takes requests only %s, so the probe starts again", s.dialect.note)
			s.calibrate(ctx)
			return s.measure(ctx, load, newWatcher)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	s.served = s.served || slices.ContainsFunc(recording.Requests, func(q Request) bool { return q.FirstToken != Never })
	if refused, first := refusals(len(recording.Requests), requestsOf(recording.Requests)); refused > 0 {
		why := fmt.Sprintf("the server took no request at %s: %s", PublicURL(s.client.endpoint.String()), first)
		if s.server == nil {
			return nil, &Unavailable{Reason: why}
		}
		down := s.server.unavailable(s.client, why+s.server.fate())
		down.Mistaken = s.server.healthy(ctx, s.client)
		return nil, down
	}
	return recording, nil
}

// prepare leaves a server that is up and idle, so that no probe is failed for what the one before it did.
func (s *Session) prepare(ctx context.Context) error {
	// A server that has never given a token may have no backlog to wait out: probes then show it to fail.
	patience := s.Pacing.Timeout
	if s.served {
		patience = max(patience, leastDrainPatience)
	}
	stuck := s.busy && !s.client.Drain(ctx, patience) && s.served
	down := s.server != nil && (stuck || !s.server.healthy(ctx, s.client))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case down:
		s.Logf("the server no longer answers%s", s.server.fate())
		s.Close()
	case stuck:
		return &Unavailable{Reason: "the server has not recovered from the last probe: it answers no one-token request; once it does, --reuse resumes"}
	}
	if s.client == nil {
		if err := s.open(ctx); err != nil {
			return err
		}
	}
	if s.ResetPath == "" {
		return nil
	}
	return s.client.ResetCache(ctx, s.ResetPath)
}

// refusals counts the requests, of n, that failed through a mistake in the setup,
// and returns the first one's error. It gives 0 if the server took any request.
func refusals(n int, request func(int) Request) (count int, first string) {
	for i := range n {
		switch q := request(i); {
		case q.Fault == SetupFault:
			count, first = count+1, cmp.Or(first, q.Error)
		case q.Sent != Never && (q.Status != metrics.Unfinished || q.FirstToken != Never):
			return 0, ""
		}
	}
	return count, first
}

// checkingSetup stops a probe whose first requests are all refused. Until it is
// clear whether the setup or only some requests are at fault, watch may not stop it.
func checkingSetup(watch Watcher) Watcher {
	return func(now time.Duration, started int, request func(int) Request) (bool, error) {
		var stop bool
		var err error
		if watch != nil {
			stop, err = watch(now, started, request)
		}
		// Counted last, since a refusal may arrive while watch looks, and be the miss that it stops for.
		if refused, _ := refusals(started, request); refused > 0 {
			return refused >= enoughRefusals, err
		}
		return stop, err
	}
}

func (s *Session) open(ctx context.Context) error {
	target := s.Target
	if s.Authorize != nil {
		if err := s.Authorize(&target); err != nil {
			return err
		}
	}
	if err := s.Archive.prepare(); err != nil {
		return err
	}
	if !s.Overlap {
		if err := s.waitForTurn(ctx); err != nil {
			return err
		}
	}
	var cells table.Record
	var err error
	if s.Launch != nil {
		cells, err = launchCells()
		if err != nil {
			return err
		}
		target.URL, err = expand(target.URL, cells)
		if err != nil {
			return err
		}
	}
	s.client, err = NewClient(target, s.Dial)
	if err != nil {
		return err
	}
	s.client.dialect = s.dialect
	if s.Launch != nil {
		s.Logf("starting the server")
		s.server, err = s.Launch.start(ctx, s.client, cells)
		if err != nil {
			return err
		}
	}
	s.calibrate(ctx)
	return nil
}

func (s *Session) calibrate(ctx context.Context) {
	if s.Calibrate && s.client.target.Text {
		s.Logf("sending two short requests to learn how the server counts prompt tokens")
		if !s.client.Calibrate(ctx, s.Pacing.Timeout) {
			s.Logf("the server did not count them, so each word is taken for one token")
		}
	}
}

// waitForTurn takes this machine's measuring lock, which the system releases
// however the process ends. Probes at once would share the client's processors,
// and perhaps a server or its GPUs.
func (s *Session) waitForTurn(ctx context.Context) error {
	path := filepath.Join(os.TempDir(), "studyrunner-live.lock")
	flags := os.O_RDONLY
	if _, err := os.Stat(path); err != nil { // Linux refuses O_CREATE on another user's file here
		flags |= os.O_CREATE
	}
	s.turn = flock.New(path, flock.SetFlag(flags), flock.SetPermissions(0o644))
	held, err := s.turn.TryLock()
	if err == nil && !held {
		s.Logf("waiting for another live measurement on this machine to finish")
		_, err = s.turn.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return fmt.Errorf("waiting for other live measurements: %w", err)
	}
	return nil
}

// Close stops a launched server and gives up the turn.
func (s *Session) Close() {
	if s.client != nil {
		s.client.Close()
	}
	if s.server != nil {
		s.server.close()
	}
	if s.turn != nil {
		_ = s.turn.Close() // the lock ends with the process at the latest
	}
	s.client, s.server, s.turn, s.busy = nil, nil, nil, false
}
