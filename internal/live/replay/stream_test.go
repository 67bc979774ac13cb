package replay_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/studyrunner/studyrunner/internal/live/replay"
)

func TestStreams(t *testing.T) {
	delta := func(fields string) string { return `{"choices":[{"delta":{` + fields + `},"finish_reason":""}]}` }
	firstAt100 := func(first string) func(*call) {
		return func(c *call) {
			c.send(100*ms, delta(first))
			c.send(900*ms, delta(`"content":"a"`), usage(5), done)
		}
	}
	framed := func(first, second string) func(*call) {
		return func(c *call) {
			c.wait(100 * ms)
			c.write(first)
			c.wait(180 * ms)
			c.write(second)
		}
	}
	fiveTokens := []string{"status=ok", "ttft_ms=100", "tpot_ms=20", "e2e_ms=180", "max_gap_ms=80", "tokens_estimated=false"}
	for name, c := range map[string]struct {
		answer   func(*call)
		byteWise bool
		want     []string
	}{
		"an empty role chunk is no token": {answer: func(c *call) {
			c.send(5*ms, delta(`"role":"assistant","content":"","tool_calls":[]`))
			c.send(200*ms, delta(`"content":"a"`), usage(5), done)
		}, want: []string{"ttft_ms=200"}},
		"role and token together": {answer: firstAt100(`"role":"assistant","content":"a"`), want: []string{"ttft_ms=100"}},
		"reasoning":               {answer: firstAt100(`"reasoning":"hm"`), want: []string{"ttft_ms=100", "e2e_ms=900"}},
		"reasoning content":       {answer: firstAt100(`"content":null,"reasoning_content":"hm"`), want: []string{"ttft_ms=100"}},
		"tool call":               {answer: firstAt100(`"tool_calls":[{"index":0}]`), want: []string{"ttft_ms=100"}},
		"four tokens in a chunk": {answer: func(c *call) {
			c.send(100*ms, token)
			c.send(180*ms, last)
			c.send(500*ms, usage(5), done)
		}, want: fiveTokens},
		"one token has no TPOT": {answer: func(c *call) { c.send(100*ms, last, usage(1), done) }, want: []string{"status=ok", "tpot_ms=", "max_gap_ms="}},
		"usage with empty text": {answer: func(c *call) {
			c.send(100*ms, token)
			c.send(150*ms, `{"choices":[{"text":"","finish_reason":"stop"}],"usage":{"completion_tokens":24}}`, done)
		}, want: []string{"delivered_output_tokens=24", "e2e_ms=150", "tpot_ms="}},
		"usage without choices": {answer: func(c *call) {
			c.send(100*ms, last, `{"usage":{"prompt_tokens":8,"completion_tokens":24,"prompt_tokens_details":{"cached_tokens":4}}}`, done)
		}, want: []string{"delivered_output_tokens=24", "delivered_input_tokens=8", "cached_tokens=4"}},
		"no usage": {answer: func(c *call) { c.send(100*ms, token, token, last, done) },
			want: []string{"delivered_output_tokens=3", "tokens_estimated=true"}},
		"tokens without text": {answer: func(c *call) { c.send(100*ms, `{"choices":[{"text":"","finish_reason":"length"}]}`, usage(5), done) },
			want: []string{"status=ok", "ttft_ms=100"}},
		"comments, CRLF, no space, one-byte reads": {byteWise: true, want: fiveTokens,
			answer: framed(": keep-alive\r\n\r\ndata:"+token+"\r\n\r\n", ":\n\ndata:"+last+"\r\n\r\ndata: "+usage(5)+"\r\n\r\ndata:[DONE]\r\n\r\n")},
		"a line over 64 KiB, and no [DONE]": {want: fiveTokens,
			answer: framed(`data: {"choices":[{"text":"`+strings.Repeat("a", 100<<10)+"\"}]}\n\n", "data: "+last+"\n\ndata: "+usage(5)+"\n\n")},
		"named keep-alives, and space after [DONE]": {want: fiveTokens,
			answer: framed("event: ping\ndata: ping\n\ndata: "+token+"\n\n", "event: message\ndata: "+last+"\n\ndata: "+usage(5)+"\n\ndata: [DONE] \n\n")},
		"a connection left open after [DONE]": {answer: func(c *call) {
			after(100 * ms)(c)
			<-c.request.Context().Done()
		}, want: []string{"status=ok"}},
		"an error event": {answer: func(c *call) { c.send(0, token, token, `{"error":{"message":"out of memory"}}`, done) },
			want: []string{"status=failed", "error=out of memory*", "ttft_ms="}},
		"an error object": {answer: func(c *call) { c.send(0, token, `{"object":"error","message":"no"}`, done) }, want: []string{"status=failed"}},
		"a typed error":   {answer: framed("data: "+token+"\n\n", "event: error\ndata: no\n\ndata: [DONE]\n\n"), want: []string{"status=failed"}},
		"aborted": {answer: func(c *call) { c.send(0, token, `{"choices":[{"text":"","finish_reason":"abort"}]}`, usage(1), done) },
			want: []string{"status=failed", "error=abort*"}},
		"ended early": {answer: func(c *call) { c.send(0, token) }, want: []string{"status=failed", "error=ended before*"}},
		"cut off": {answer: func(c *call) {
			c.send(0, token, last)
			panic(http.ErrAbortHandler)
		}, want: []string{"status=failed", "error=broke off*"}},
		"no tokens": {answer: func(c *call) { c.send(0, usage(0), done) }, want: []string{"status=failed"}},
		"not JSON":  {answer: func(c *call) { c.send(0, token, "<html>", done) }, want: []string{"status=failed"}},
		"an endless event": {answer: func(c *call) { c.send(0, strings.Repeat("a", replay.MaxEventBytes+1)) },
			want: []string{"status=failed", "error=over the limit of 4194304 bytes*"}},
		"TGI overloaded": {answer: func(c *call) { c.send(0, `{"error":{"message":"Model is overloaded","http_status_code":422}}`, done) },
			want: []string{"status=rejected"}},
		"too many requests": {answer: func(c *call) { http.Error(c.w, "busy", http.StatusTooManyRequests) }, want: []string{"status=rejected"}},
		"silence":           {answer: func(c *call) { <-c.request.Context().Done() }, want: []string{"status=timeout"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, c.answer)
				if dial := r.Dial; c.byteWise {
					r.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
						conn, err := dial(ctx, network, address)
						return slowReads{conn}, err
					}
				}
				expectCells(t, r.probe(steady(1, 0, 8, 5)).Requests("c").Record(0), c.want...)
			})
		})
	}
}

// Each reply has 50 tokens, 40 ms apart, worded as that server's streaming code words them.
func TestTokensWithoutTextAreTimed(t *testing.T) {
	const (
		empty       = `{"choices":[{"text":"","finish_reason":null}]}`
		emptyLast   = `{"choices":[{"text":"","finish_reason":"length"}]}`
		tgiToken    = `{"choices":[{"delta":{"role":"assistant","content":"a"}}]}`
		tgiSpecial  = `{"choices":[{"delta":{"role":"assistant","content":""}}]}`
		noChoice    = `{"choices":[]}`
		countedLast = `{"choices":[{"text":"","finish_reason":"length"}],"usage":{"completion_tokens":50}}`
	)
	for name, c := range map[string]struct {
		chunks [][]string
		ttft   string
	}{
		"vLLM, the last 40":      {[][]string{times(10, token), times(39, empty), {emptyLast, usage(50)}}, "40"},
		"vLLM, the first 10":     {[][]string{times(10, empty), times(39, token), {last, usage(50)}}, "40"},
		"vLLM, the first":        {[][]string{{empty}, times(48, token), {last, usage(50)}}, "40"},
		"vLLM, all":              {[][]string{times(49, empty), {emptyLast, usage(50)}}, "40"},
		"without usage":          {[][]string{times(10, token), times(39, empty), {emptyLast}}, "40"},
		"SGLang's chat":          {[][]string{times(10, token), times(39, noChoice), {emptyLast, usage(50)}}, "40"},
		"TGI's chat":             {[][]string{times(10, tgiToken), times(39, tgiSpecial), {countedLast}}, "40"},
		"a gateway's own chunks": {[][]string{{empty}, times(50, token), {empty, emptyLast, usage(50)}}, "80"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, paced(40*ms, c.chunks...))
				r.require("tpot_ms <= 20")
				expect(t, r.probe(steady(1, 0, 8, 50)).Row, "verdict=fail", "tpot_ms_p50=40", "ttft_ms_p50="+c.ttft)
			})
		})
	}
}
