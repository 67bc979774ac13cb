package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/studyrunner/studyrunner/internal/base/proc"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	readyPoll = 50 * time.Millisecond
	// readyPatience bounds one readiness request. SGLang generates a token to answer it.
	readyPatience = 30 * time.Second
	// stopGrace lets a server free its GPUs before it is killed. Ctrl-C cuts it short.
	stopGrace = 15 * time.Second
	// logPatience bounds the wait for a stopped server's output, which a process that left its group may hold open.
	logPatience = 100 * time.Millisecond
)

// Launch says how to start a server. Its texts may hold {port} and {runner}.
type Launch struct {
	Command []string
	// Dir is where it runs, and DirLabel is [Origin.Dir].
	Dir, DirLabel string
	// Files are those that the spec declares.
	Files    []File
	ReadyURL string
	// Patience is how long the server may take to become ready.
	Patience time.Duration
}

// Unavailable is the error of a server that could not be measured at all.
type Unavailable struct {
	Reason string
	// Mistaken says that the server is healthy, so that the requests are at fault.
	Mistaken bool
}

func (u *Unavailable) Error() string { return u.Reason }

// server is a launched server's process group.
type server struct {
	log    logTail
	ready  *url.URL
	stop   context.CancelFunc
	exited chan struct{}
	exit   error // set before exited closes
	group  errgroup.Group
}

// launchCells returns the values of {port} and {runner}.
func launchCells() (table.Record, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("finding a free port: %w", err)
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	return table.Record{
		{Name: portPlaceholder, Value: table.StringValue(port)},
		{Name: runnerPlaceholder, Value: table.StringValue(self)},
	}, listener.Close()
}

// start runs the command and waits until the server is ready. After an error nothing is left running.
func (l *Launch) start(ctx context.Context, client *Client, cells table.Record) (*server, error) {
	args := make([]string, len(l.Command))
	var err error
	for i, arg := range l.Command {
		args[i], err = expand(arg, cells)
		if err != nil {
			return nil, err
		}
	}
	address, err := expand(l.ReadyURL, cells)
	if err != nil {
		return nil, err
	}
	ready, err := parseURL(address)
	if err != nil {
		return nil, fmt.Errorf("ready_url is %w", err)
	}
	client.secrets = SecretsOf(client.target, append(args, address)...)
	client.secrets.addEnvironment(os.Environ())
	err = client.ping(ctx, ready)
	if _, refused := errors.AsType[*statusError](err); refused || err == nil {
		return nil, fmt.Errorf("a server already answers at %s, and would be measured in the candidate's place: stop it, or use {port}", ready.Host)
	}

	// With a pipe of our own, Run returns as soon as the command ends, whatever its children do.
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s := &server{ready: ready, exited: make(chan struct{})}
	var running context.Context
	running, s.stop = context.WithCancel(ctx)
	copied := make(chan struct{})
	s.group.Go(func() error {
		defer close(copied)
		_, err := io.Copy(&s.log, output)
		return err
	})
	s.group.Go(func() error {
		defer close(s.exited)
		s.exit = proc.Command{Args: args, Dir: l.Dir, Output: input, Grace: stopGrace, Hurry: ctx.Done()}.Run(running)
		err := input.Close()
		select {
		case <-copied:
		case <-time.After(logPatience):
		}
		return errors.Join(err, output.Close())
	})
	if err := l.await(ctx, s, client); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (l *Launch) await(ctx context.Context, s *server, client *Client) error {
	waiting, cancel := context.WithTimeout(ctx, l.Patience)
	defer cancel()
	for {
		if client.ping(waiting, s.ready) == nil {
			return nil
		}
		select {
		case <-time.After(readyPoll):
			continue
		case <-s.exited:
		case <-waiting.Done():
		}
		switch fate := s.fate(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case fate != "":
			return s.unavailable(client, "the server would not start"+fate)
		}
		return s.unavailable(client, fmt.Sprintf("the server was not ready within %s", l.Patience))
	}
}

func (c *Client) ping(ctx context.Context, u *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, readyPatience)
	defer cancel()
	body, err := c.do(ctx, http.MethodGet, u, nil)
	if err != nil {
		return err
	}
	return body.Close()
}

// healthy reports whether the server runs and is still ready. One whose engine has died may stay up and answer 503.
func (s *server) healthy(ctx context.Context, client *Client) bool {
	return s.fate() == "" && client.ping(ctx, s.ready) == nil
}

// fate returns how the server ended, in brackets, or "" while it runs.
func (s *server) fate() string {
	select {
	case <-s.exited:
		if s.exit == nil {
			return " (its command ended; it must stay in the foreground)"
		}
		return fmt.Sprintf(" (%v)", s.exit)
	default:
		return ""
	}
}

const logIntroduction = "; its log ends:\n"

func (s *server) unavailable(client *Client, why string) *Unavailable {
	why = client.secrets.Hide(why)
	if tail := s.log.lastLines(client.secrets); tail != "" {
		why += logIntroduction + tail
	}
	return &Unavailable{Reason: why}
}

// close stops the server and all that it started.
func (s *server) close() {
	s.stop()
	_ = s.group.Wait() // only the log's pipe can fail
}
