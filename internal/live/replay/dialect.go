package replay

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
)

// dialect is a way to word a request. All ask for the same work, so none is part of a measurement's subject.
type dialect struct {
	// note tells the user how it differs from the usual, zero, dialect.
	note string
	// noMinTokens suits a prefill/decode proxy that lowers max_tokens to 1 and leaves min_tokens above it.
	noMinTokens bool
	// completionLimit sends max_completion_tokens in place of max_tokens.
	completionLimit bool
	// lowIDs suits a test model whose vocabulary ends below the usual token ids.
	lowIDs bool
}

func otherDialects() []dialect {
	return []dialect{
		{note: "without min_tokens", noMinTokens: true},
		{note: "with max_completion_tokens in place of max_tokens", completionLimit: true},
		{note: "with max_completion_tokens, and without max_tokens and min_tokens", completionLimit: true, noMinTokens: true},
		{note: "with token ids under 512", lowIDs: true},
	}
}

// mayBeMisworded reports whether the server took none of a probe's requests, and answered some as it would a field that it dislikes.
func mayBeMisworded(requests []Request) bool {
	disliked := func(q Request) bool {
		return slices.Contains([]int{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError}, q.HTTPStatus)
	}
	served := func(q Request) bool { return q.FirstToken != Never }
	return slices.ContainsFunc(requests, disliked) && !slices.ContainsFunc(requests, served)
}

// negotiate sends a short request in each dialect, and keeps the first that is answered. It reports whether that is a new one.
func (c *Client) negotiate(ctx context.Context, timeout time.Duration) bool {
	const tokens = 2 // with one, min_tokens could not exceed a proxy's max_tokens
	usual := c.dialect
	for _, c.dialect = range append([]dialect{usual}, otherDialects()...) {
		if c.ask(ctx, tokens, tokens, c.ruler, timeout).Status == metrics.OK {
			return c.dialect != usual
		}
	}
	c.dialect = usual
	return false
}
