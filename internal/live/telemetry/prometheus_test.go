package telemetry_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/live/telemetry"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// steadyServer answers as a Prometheus that scrapes every 45 s a replica which completes 2 requests a second.
func steadyServer(t *testing.T, selector string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number := func(name string) float64 {
			v, _ := strconv.ParseFloat(r.FormValue(name), 64)
			return v
		}
		if (number("end")-number("start"))/number("step") > 11_000 {
			http.Error(w, `{"status":"error","error":"exceeded maximum resolution"}`, http.StatusBadRequest)
			return
		}
		query := r.FormValue("query")
		isTimes := query == "timestamp("+success+selector+")"
		if r.URL.Path != "/prefix/api/v1/query_range" || query != success+selector && !isTimes {
			fmt.Fprint(w, reply())
			return
		}
		var samples []string
		for at := number("start"); at <= number("end"); at += number("step") {
			value := epoch + 45*math.Floor((at-epoch)/45)
			if !isTimes {
				value = 2 * (value - epoch)
			}
			samples = append(samples, fmt.Sprintf(`[%.0f,"%.0f"]`, at, value))
		}
		fmt.Fprint(w, reply(fmt.Sprintf(`{"metric":{"__name__":%q,%s,"job":"a\"} or up{"},"values":[%s]}`, success, podA, strings.Join(samples, ","))))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/prefix/"
}

func TestALongRangeIsReadInPiecesAtItsScrapesTimes(t *testing.T) {
	o := telemetry.Options{URL: steadyServer(t, `{job="a\"} or up{"}`), Selector: json.RawMessage(`{"job":"a\"} or up{"}`), From: table.StringValue("now-10d"), To: table.StringValue("-1d")}
	got, err := telemetry.Fetch(t.Context(), &o, time.Unix(epoch+30*86400+7, 0))
	expect(t, got, err, "warning=", "rate="+strings.Repeat("2,", 9*1440-1)+"2")
}

func TestAServersFaultsAreErrorsThatQuoteNoSecret(t *testing.T) {
	t.Setenv("PROMETHEUS_TOKEN", "canary-token")
	for want, answer := range map[string]http.HandlerFunc{
		"has no counter of requests": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply()) },
		"status 401 (give a token that it accepts through api_key_env): Bearer [hidden]": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization")+r.URL.String(), http.StatusUnauthorized)
		},
		"status 422: too many samples": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"status":"error","error":"too many samples"}`, http.StatusUnprocessableEntity)
		},
		"partial":                    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":"success","isPartial":true}`) },
		"no reply of Prometheus":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"redirects are not followed": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
	} {
		server := httptest.NewServer(answer)
		_, err := telemetry.Fetch(t.Context(), &telemetry.Options{URL: server.URL + "?key=canary-query", APIKeyEnv: "PROMETHEUS_TOKEN"}, time.Now())
		server.Close()
		expect(t, nil, err, "error="+want)
		if strings.Contains(fmt.Sprint(err), "canary") {
			t.Error(err)
		}
	}
}

func TestASelectorIsOnlyMatchers(t *testing.T) {
	for _, selector := range []string{`"job=\"a\"} or up{a=\"b\""`, `"job=vllm"`, `"__name__=\"up\""`, `"a=~\"(\""`, `{"a\"b":"c"}`} {
		if err := (&telemetry.Options{Selector: json.RawMessage(selector)}).Check(); err == nil {
			t.Errorf("%s was taken", selector)
		}
	}
}
