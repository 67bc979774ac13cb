package telemetry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/studyrunner/studyrunner/internal/live/replay"
)

const (
	// piecePoints is the length of one query. Prometheus refuses over 11,000 points, and 50 million samples.
	piecePoints = 5000
	// histogramPoints bounds the points of a bucket. Buckets are most of the series, and lengths change slowly.
	histogramPoints = 720
	// lookAhead is read past the range, since the last scrape in it is seldom at its very end.
	lookAhead millis = 60_000
	// maxScrapeAge is more than any server looks back for a sample.
	maxScrapeAge  millis = 3_600_000
	queryPatience        = 5 * time.Minute
	maxErrorBytes        = 64 << 10
)

// queryEndpoint takes the server, its /api/v1 root or the endpoint itself. Its error does not quote the URL.
func queryEndpoint(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("not a URL of the form http://host:9090, with any special characters of a password percent-encoded")
	}
	root := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/query_range"), "/api/v1")
	if strings.HasSuffix(root, "/metrics") {
		return nil, errors.New("this is a server's own /metrics, which has no history: give a Prometheus that scrapes it, or save scrapes and give their path")
	}
	u.Path, u.RawPath = root+"/api/v1/query_range", ""
	return u, nil
}

// prometheus reads one range from a server, directly: it uses no proxy and follows no redirect.
type prometheus struct {
	*tally
	endpoint *url.URL
	header   http.Header
	client   *http.Client
}

// credentials returns the key and the headers that the options name.
func (o *Options) credentials() (replay.Target, error) {
	target := replay.Target{URL: o.URL}
	err := (&replay.Options{APIKeyEnv: o.APIKeyEnv, HeadersEnv: o.HeadersEnv}).Authorize(&target)
	return target, err
}

// Fetch reads the metrics from the server at the options' URL. Its errors hold no secret.
func Fetch(ctx context.Context, o *Options, now time.Time) (*Observation, error) {
	s, err := o.scope(now)
	if err != nil {
		return nil, err
	}
	target, err := o.credentials()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	p := prometheus{tally: newTally(s), header: http.Header{}, client: &http.Client{
		Transport: gzhttp.Transport(transport), Timeout: queryPatience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	p.endpoint, _ = queryEndpoint(o.URL) // scope has checked it
	if target.Key != "" {
		p.header.Set("Authorization", "Bearer "+target.Key)
	}
	for name, value := range target.Headers {
		p.header.Set(name, value)
	}
	observation, err := p.read(ctx, millis(now.UnixMilli()))
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, errNoMetrics):
		return nil, fmt.Errorf("%s has %w%s from %s to %s; check selector, the range and, for SGLang, --enable-metrics",
			replay.PublicURL(o.URL), err, prefixed(" with ", s.selector.String()), s.from, s.to)
	case err != nil:
		return nil, fmt.Errorf("%s: %s", replay.PublicURL(o.URL), replay.SecretsOf(target).Brief(err.Error()))
	}
	return observation, nil
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func (p *prometheus) read(ctx context.Context, now millis) (*Observation, error) {
	p.isQueried = true
	p.bucketSteps = p.length()/p.step/histogramPoints + 1
	end := min(now, p.to+max(p.step, min(lookAhead, piecePoints*p.step)))
	for _, e := range engines() {
		for _, prefix := range e.prefixes() {
			if err := p.readEngine(ctx, e, prefix, end); err != nil {
				return nil, err
			}
		}
	}
	return p.observation()
}

// pieces cuts the range into queries. An end that is off the grid gets a query of its own.
func (p *prometheus) pieces(step, end millis) []span {
	var pieces []span
	last := end - (end-p.from)%step
	for from := p.from; from <= last; from += piecePoints * step {
		pieces = append(pieces, span{from, min(last, from+(piecePoints-1)*step)})
	}
	if last < end {
		pieces = append(pieces, span{end, end})
	}
	return pieces
}

func (p *prometheus) readEngine(ctx context.Context, e engine, prefix string, end millis) error {
	isPresent := false
	for _, piece := range p.pieces(p.step, end) {
		reader := pieceReader{prometheus: p, prefix: prefix, piece: piece, found: map[string]bool{"": true}}
		if err := reader.read(ctx, e); err != nil {
			return err
		}
		isPresent = isPresent || reader.scrapes != nil
	}
	if !isPresent {
		return nil
	}
	step := p.step * p.bucketSteps
	for _, name := range e.lengths {
		for _, piece := range p.pieces(step, end) {
			if err := p.query(ctx, prefix+name+p.selector.String(), piece, step, p.add); err != nil {
				return err
			}
		}
	}
	return nil
}

// pieceReader reads the counters of one piece, each figure from the first source that has it.
type pieceReader struct {
	*prometheus
	prefix string
	piece  span
	found  map[string]bool // by the names that have been asked for
	// scrapes has, by replica and point, when the value at that point was scraped, or 0. A server repeats the
	// last scrape at each point, which would turn a steady rate into spikes and hide a gap.
	scrapes map[string][]millis
}

func (r *pieceReader) read(ctx context.Context, e engine) error {
	for _, name := range e.requests {
		scrapes, err := r.scrapeTimes(ctx, name)
		if err != nil {
			return err
		}
		r.scrapes = scrapes
		if err := r.fetch(ctx, name); err != nil {
			return err
		}
		if r.found[name] {
			return r.readMeans(ctx, e)
		}
	}
	r.scrapes = nil
	return nil
}

func (r *pieceReader) readMeans(ctx context.Context, e engine) error {
	for _, sources := range e.means {
		for _, source := range sources {
			if err := r.fetch(ctx, source.sum); err != nil {
				return err
			}
			if !r.found[source.sum] {
				continue
			}
			if err := r.fetch(ctx, source.count); err != nil {
				return err
			}
			if r.found[source.count] {
				break
			}
		}
	}
	return nil
}

// point returns the number of the piece's point at a time, or -1.
func (r *pieceReader) point(at millis) int {
	if at < r.piece.from || at > r.piece.to {
		return -1
	}
	return int((at - r.piece.from) / r.step)
}

func (r *pieceReader) scrapeTimes(ctx context.Context, name string) (map[string][]millis, error) {
	scrapes := map[string][]millis{}
	return scrapes, r.query(ctx, "timestamp("+r.prefix+name+r.selector.String()+")", r.piece, r.step, func(l labels, samples []sample) error {
		replica := l.replica()
		if scrapes[replica] == nil {
			scrapes[replica] = make([]millis, r.point(r.piece.to)+1)
		}
		for _, p := range samples {
			scraped := millis(math.Round(p.value * 1000))
			if i := r.point(p.at); i >= 0 && scraped <= p.at && scraped > p.at-maxScrapeAge {
				scrapes[replica][i] = max(scrapes[replica][i], scraped)
			}
		}
		return nil
	})
}

func (r *pieceReader) fetch(ctx context.Context, name string) error {
	if _, asked := r.found[name]; asked {
		return nil
	}
	r.found[name] = false
	return r.query(ctx, r.prefix+name+r.selector.String(), r.piece, r.step, func(l labels, samples []sample) error {
		r.found[name] = true
		scrapes := r.scrapes[l.replica()]
		for k := range samples {
			if i := r.point(samples[k].at); i >= 0 && scrapes != nil && scrapes[i] != 0 {
				samples[k].at = scrapes[i]
			}
		}
		return r.add(l, samples)
	})
}

func (p *prometheus) query(ctx context.Context, expression string, over span, step millis, take func(labels, []sample) error) error {
	seconds := func(m millis) string { return strconv.FormatFloat(m.seconds(), 'f', -1, 64) }
	u := *p.endpoint
	values := u.Query()
	maps.Copy(values, url.Values{"query": {expression}, "start": {seconds(over.from)}, "end": {seconds(over.to)}, "step": {seconds(step)}})
	u.RawQuery = values.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	request.Header = p.header.Clone()
	reply, err := p.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // a *url.Error, which quotes the URL
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		return readReplies(reply.Body, take)
	}
	text, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorBytes)) // the status is the error
	var refusal struct{ Error string }
	_ = json.Unmarshal(text, &refusal) // a proxy's is not JSON
	advice := ""
	switch code := reply.StatusCode; {
	case slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden}, code):
		advice = " (give a token that it accepts through api_key_env)"
	case code == http.StatusNotFound:
		advice = " (url must be a Prometheus server, with any prefix of its paths)"
	case code/100 == 3:
		advice = " (redirects are not followed)"
	}
	return fmt.Errorf("the query was refused with status %d%s: %s", reply.StatusCode, advice, cmp.Or(refusal.Error, string(text)))
}
