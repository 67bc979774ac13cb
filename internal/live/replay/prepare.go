package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	json "github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/base/mask"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
)

const (
	// rulerWords is the length of the shorter of the two prompts that measure a tokenizer.
	rulerWords = 32
	drainTries = 60
	drainPause = time.Second
)

// Calibrate learns from two short requests how the server counts a text prompt,
// so that later ones have the trace's lengths. It reports whether it could: the
// server must give usage.
func (c *Client) Calibrate(ctx context.Context, timeout time.Duration) bool {
	var counted [2]float64
	for i := range counted {
		r := c.ask(ctx, int64(rulerWords*(i+1)), 1, ruler{perWord: 1}, timeout)
		if r.Status != metrics.OK {
			return false
		}
		counted[i] = float64(r.PromptTokens)
	}
	perWord := (counted[1] - counted[0]) / rulerWords
	if perWord < 0.5 {
		return false
	}
	c.ruler = ruler{overhead: max(0, counted[0]-perWord*rulerWords), perWord: perWord}
	return true
}

// Drain reports whether the server has answered a one-token request, which queues
// behind whatever an earlier probe abandoned. A full server may turn it away at first.
func (c *Client) Drain(ctx context.Context, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for range drainTries {
		if r := c.ask(ctx, 1, 1, c.ruler, patience); r.Status == metrics.OK || r.Fault == SetupFault {
			return r.Status == metrics.OK
		}
		select {
		case <-time.After(drainPause):
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// ResetCache posts to a path on the server, such as /reset_prefix_cache. vLLM
// answers 200 even when it refuses, so probes are salted whatever it says.
func (c *Client) ResetCache(ctx context.Context, path string) error {
	relative, err := url.Parse(path)
	if err != nil {
		return errors.New("resetting the cache: the path is malformed")
	}
	u, secrets := *c.endpoint, c.secrets
	secrets.keys = slices.Concat(secrets.keys, spellings(mask.InEnvironment(strings.Split(relative.RawQuery, "&"))))
	// The server's own query may be its key.
	u.Path, u.RawQuery = relative.Path, strings.Trim(u.RawQuery+"&"+relative.RawQuery, "&")
	body, err := c.do(ctx, http.MethodPost, &u, nil)
	if err != nil {
		return fmt.Errorf("resetting the cache: %s", secrets.Brief(err.Error()))
	}
	defer body.Close()
	var answer struct {
		Success *bool `json:"success"`
	}
	if json.NewDecoder(io.LimitReader(body, maxErrorBytes)).Decode(&answer) == nil && answer.Success != nil && !*answer.Success {
		return errors.New("resetting the cache: the server refused, as it does while it has requests from another client")
	}
	return nil
}

// ask makes a request that belongs to no probe.
func (c *Client) ask(ctx context.Context, inputTokens, outputTokens int64, r ruler, timeout time.Duration) Request {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	f := flight{origin: new(time.Now()), asked: outputTokens, Request: unsent()}
	c.exchange(ctx, &f, c.body(&prompt{inputTokens: inputTokens, outputTokens: outputTokens, salt: rand.Uint64()}, r), cancel, func() {})
	return f.Request
}
