package replay_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/live/replay"
)

// assessLagging judges a second of 200 requests, each sent late and answered 10 ms later.
func assessLagging(t *testing.T, condition string, lag func(due time.Duration) time.Duration) *replay.Assessment {
	t.Helper()
	trace := steady(200, 5*ms, 8, 5)
	recording := &replay.Recording{Planned: trace.Len()}
	for i := range trace.Len() {
		due := time.Duration(i) * 5 * ms
		sent := due + lag(due)
		recording.Requests = append(recording.Requests, replay.Request{
			Status: metrics.OK, Due: due, Ready: due, Sent: sent, FirstToken: sent + 10*ms, LastToken: sent + 10*ms, OutputTokens: 5,
		})
	}
	rules := replay.Rules{SLO: metrics.SLO{Request: condition, Attainment: 0.95}, MaxLag: 100 * ms}
	load, err := replay.NewLoad(trace, replay.Shape{})
	if err != nil {
		t.Fatal(err)
	}
	rules.Judge, err = metrics.NewJudge(rules.SLO, metrics.Scope{Trace: trace})
	if err != nil {
		t.Fatal(err)
	}
	a, err := rules.Assess(results.Row{}, load, recording)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAClientThatFallsBehindMakesAProbeInvalid(t *testing.T) {
	at180PerSecond := func(due time.Duration) time.Duration { return due / 9 }
	expect(t, assessLagging(t, "ttft_ms < 1000", at180PerSecond).Row, "verdict=invalid", "meets_slo=false", "reason=fell behind*", "attainment=1")

	slightly := func(time.Duration) time.Duration { return 20 * ms }
	expect(t, assessLagging(t, "ttft_ms < 40", slightly).Row, "verdict=pass", "ttft_ms_p50=30", "established=true")
	expect(t, assessLagging(t, "ttft_ms < 25", slightly).Row, "verdict=invalid", "reason=only its send lag*")
	expect(t, assessLagging(t, "ttft_ms < 5", slightly).Row, "verdict=fail")
}

func TestALighterWorkloadMakesAProbeInvalid(t *testing.T) {
	for reason, counts := range map[string]string{
		"7 of the 100 output tokens":  usage(7),
		"50 of the 800 prompt tokens": `{"usage":{"prompt_tokens":50,"completion_tokens":100}}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(c *call) { c.send(0, last, counts, done) })
			r.require("ttft_ms < 100")
			a := r.probe(steady(1, 0, 800, 100))
			expect(t, a.Row, "verdict=invalid", "meets_slo=false", "reason="+reason+"*")
			expectWarning(t, a, "lighter workload")
		})
	}
}

func TestAPassOnFewRequestsSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(ms))
		r.require("ttft_ms < 100")
		few := r.probe(steady(20, ms, 8, 5))
		expect(t, few.Row, "verdict=pass", "established=false", "attainment_low=0.860891", "attainment_high=1", "failed=0")
		expectWarning(t, few, "too few requests")
		if enough := r.probe(steady(59, ms, 8, 1)); !enough.Row.Measurement.Interval.Established.Value || len(enough.Warnings) > 0 {
			t.Errorf("59 passes gave %q", enough.Warnings)
		}
		if _, err := r.try(steady(0, 0, 8, 5)); !errors.Is(err, metrics.ErrNothingOffered) {
			t.Errorf("an empty trace gave %v", err)
		}
	})
}

func TestAMistakenSetupIsAnErrorAndNotAMeasurement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *call) { http.Error(c.w, "no such model", http.StatusNotFound) })
		_, err := r.try(steady(3600, time.Second, 8, 5))
		if _, ok := errors.AsType[*replay.Unavailable](err); !ok || !strings.Contains(err.Error(), "status 404: no such model") || len(r.seen()) != 10 {
			t.Errorf("after %d requests: %v", len(r.seen()), err)
		}

		r = newRig(t, func(c *call) {
			if c.number == 0 {
				http.Error(c.w, "too long", http.StatusBadRequest)
			} else {
				after(ms)(c)
			}
		})
		r.require("ttft_ms < 100")
		r.rules.Certain = true
		expect(t, r.probe(steady(10, time.Second, 8, 5)).Row, "verdict=fail", "requests=2")
	})
}

func TestCertainStopsOnceOverdueRequestsExceedTheAllowance(t *testing.T) {
	for slow, want := range map[int][]string{
		5: {"verdict=pass", "requests=100", "partial=false", "attainment=0.95"},
		6: {"verdict=fail", "requests=6", "planned_requests=100", "partial=true", "server_time_s=5.52", "reason=out of reach*"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(c *call) {
				if c.number < slow {
					c.wait(30 * time.Second)
				}
				after(ms)(c)
			})
			r.require("ttft_ms <= 500")
			r.rules.Certain = true
			expect(t, r.probe(steady(100, time.Second, 8, 5)).Row, want...)
		})
	}
}

func TestAReplyThatIsAllInIsNotOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *call) {
			c.send(100*ms, token, last)
			c.send(10*time.Second, usage(2), done)
		})
		r.require("e2e_ms <= 500")
		r.rules.Certain = true
		expect(t, r.probe(steady(10, time.Second, 8, 2)).Row, "verdict=pass")
	})
}

func TestAReplyThatRunsPastItsLengthIsNotOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *call) {
			for i := range 19 {
				c.send(time.Duration(i)*20*ms, token)
			}
			c.send(380*ms, last, usage(20), done)
		})
		r.require("tpot_ms <= 50")
		r.rules.Certain = true
		a := r.probe(steady(10, 100*ms, 8, 5))
		expect(t, a.Row, "verdict=pass", "tpot_ms_p50=20")
		expectWarning(t, a, "10 replies were longer than asked")
	})
}

func TestConvergedStopsOnlyOnAClearAndSteadyPrefix(t *testing.T) {
	whole := []string{"requests=400", "provisional=false", "partial=false"}
	for name, c := range map[string]struct {
		delay func(number int) time.Duration
		want  []string
	}{
		"clear":             {func(int) time.Duration { return ms }, []string{"verdict=pass", "requests=100", "provisional=true", "partial=true"}},
		"near the target":   {func(i int) time.Duration { return time.Duration(max(0, i%25-23)) * 5 * time.Second }, whole},
		"a growing backlog": {func(i int) time.Duration { return time.Duration(i) * 10 * ms }, whole},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, func(q *call) { after(c.delay(q.number))(q) })
				r.require("ttft_ms <= 4500")
				r.rules.Certain, r.rules.Prefix = true, 100
				expect(t, r.probe(steady(400, 50*ms, 8, 5)).Row, c.want...)
			})
		})
	}
}

func TestSeveralTokensAChunkWithoutUsageAreInvalid(t *testing.T) {
	for _, certain := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			five := `{"choices":[{"text":"a b c d e"}]}`
			r := newRig(t, paced(50*ms, times(9, five), []string{last}))
			r.require("tpot_ms <= 20")
			r.rules.Certain = certain
			expect(t, r.probe(steady(20, time.Second, 8, 50)).Row, "verdict=invalid", "reason=no usage*", "tpot_ms_p50=")
		})
	}
}

// The server takes 40 ms for each of 50 tokens, and a proxy holds some back.
func TestBufferedRepliesPassOnlyIfTheirSlowestPaceWould(t *testing.T) {
	for name, answer := range map[string]func(*call){
		"one chunk":      after(2 * time.Second),
		"a late finish":  paced(ms, times(1999, ""), []string{token, `{"choices":[{"text":"","finish_reason":"length"}]}`, usage(50)}),
		"chunks at once": func(c *call) { c.send(2*time.Second, append(times(49, token), last, usage(50), done)...) },
		"the first 40": func(c *call) {
			c.send(1600*ms, times(40, token)...)
			c.send(2*time.Second, append(times(9, token), last, usage(50), done)...)
		},
	} {
		for condition, want := range map[string]string{"tpot_ms <= 20": "invalid", "tpot_ms <= 50": "pass", "ttft_ms <= 500": "fail"} {
			t.Run(name+"/"+condition, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := newRig(t, answer)
					r.require(condition)
					a := r.probe(steady(1, 0, 8, 50))
					expect(t, a.Row, "verdict="+want, "tpot_ms_p50=")
					expectWarning(t, a, "all at once")
				})
			})
		}
	}
}

func TestAHeavierWorkloadCannotFail(t *testing.T) {
	for _, counts := range []string{usage(50), `{"usage":{"prompt_tokens":80,"completion_tokens":5}}`} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, paced(100*ms, []string{token, last, counts}))
			r.require("e2e_ms <= 150")
			expect(t, r.probe(steady(1, 0, 8, 5)).Row, "verdict=invalid", "reason=longer than*")
		})
	}
}

func TestARefusalUnderStatus200IsAMistakenSetup(t *testing.T) {
	for _, event := range []string{
		`{"error":{"message":"Input validation error: too long","http_status_code":422}}`,
		`{"error":{"message":"too long","type":"BadRequestError","code":400}}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := newRig(t, func(c *call) { c.send(0, event, done) }).try(steady(20, time.Second, 8, 5))
			if _, ok := errors.AsType[*replay.Unavailable](err); !ok || !strings.Contains(err.Error(), "too long") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestRequestsAreRewordedForAServerThatTakesNone(t *testing.T) {
	for disliked, code := range map[string]int{`"min_tokens"`: 500, `"max_tokens"`: 400, `"prompt":[1`: 400} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(c *call) {
				if body := string(c.body); strings.Contains(body, disliked) || !strings.Contains(body, `"max_`) {
					http.Error(c.w, "no", code)
				} else {
					c.send(ms, last, usage(5), done)
				}
			})
			r.require("ttft_ms <= 500")
			r.rules.Certain = true
			root := t.TempDir()
			r.Archive = openArchive(t, root)
			expect(t, r.probe(steady(20, time.Second, 8, 5)).Row, "verdict=pass", "completed=20")
			if files := measurementsIn(t, root); len(files) != 1 {
				t.Errorf("stored %q", files)
			}
		})
	}
}

func TestStoppingEarlyDoesNotTurnAFailureInvalid(t *testing.T) {
	for short, want := range map[int]string{2: "verdict=fail", 20: "verdict=invalid"} {
		for _, certain := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, func(c *call) {
					if c.number < short {
						c.send(time.Second, last, usage(1), done)
					} else {
						after(30 * time.Second)(c)
					}
				})
				r.require("ttft_ms <= 500")
				r.rules.Certain = certain
				expect(t, r.probe(steady(100, time.Second, 8, 50)).Row, want, fmt.Sprint("partial=", certain))
			})
		}
	}
}

func TestARequestThatTimedOutUnsentIsTheClientsFault(t *testing.T) {
	load, err := replay.NewLoad(steady(1, 0, 8, 5), replay.Shape{})
	if err != nil {
		t.Fatal(err)
	}
	rules := replay.Rules{MaxLag: 100 * ms}
	rules.Judge, err = metrics.NewJudge(rules.SLO, metrics.Scope{Trace: load.Trace})
	if err != nil {
		t.Fatal(err)
	}
	a, err := rules.Assess(results.Row{}, load, &replay.Recording{Planned: 1, Requests: []replay.Request{{Status: metrics.Timeout, Sent: replay.Never, Ended: time.Second}}})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, a.Row, "verdict=invalid", "send_lag_ms_p99=1000")
}
