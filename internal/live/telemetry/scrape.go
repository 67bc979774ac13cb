package telemetry

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/prometheus/common/expfmt"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

const (
	// MaxHeldSamples bounds those of scrapes that wait in memory for the last file.
	MaxHeldSamples = 30_000_000
	// pieceSamples is how many samples of a series are counted at once, where they need not wait.
	pieceSamples = 4096
	maxLineBytes = 1 << 20
)

// scrapeReader reads Prometheus's text format. A scrape says neither when it was taken nor from which
// server, so its samples wait until the names of all the files have told.
type scrapeReader struct {
	*tally
	parser expfmt.TextParser
	parsed map[string]labels // by the text of a series
	files  []*scrapeFile
	held   int
}

// scrapeFile is the samples of a file, by the text of their series.
type scrapeFile struct {
	File
	series map[string]*[]sample
	// isDated is false if its samples' times are only the numbers of the scrapes in it, from 0.
	isDated bool
	// isNamedByTime says that Replica is only the rest of a name with a time in it.
	isNamedByTime bool
	extent        span
	total         float64 // of its values, which grows from scrape to scrape
}

func (r *scrapeReader) readScrapes(ctx context.Context, file File, text io.Reader) error {
	f := &scrapeFile{File: file, series: map[string]*[]sample{}, extent: span{latest, earliest}}
	named, stem, hasTime := timeInName(file.Name)
	if hasTime && f.Replica == "" {
		f.Replica, f.isNamedByTime = "./"+stem, true
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	var clock cell.Clock
	scrape := millis(0)
	for line := 1; lines.Scan() && ctx.Err() == nil; line++ {
		series, value, stamp := r.split(bytes.TrimSpace(lines.Bytes()))
		if series == nil {
			continue
		}
		if len(r.parsed) > MaxSeries {
			return errTooManySeries
		}
		samples, err := r.samplesOf(f, series)
		number, ok := parseNumber(value)
		if err != nil || !ok {
			return source.Errorf(file.Path, line, "this is no sample in Prometheus's text format: %.200s", lines.Text())
		}
		isRepeat := len(*samples) > 0 && (*samples)[len(*samples)-1].at == scrape
		switch {
		case len(stamp) > 0:
			at, err := clock.Parse(stamp)
			if err != nil {
				return source.Errorf(file.Path, line, "the timestamp %.40s is not a time since 1970", stamp)
			}
			scrape, f.isDated = millis(at/1e6), true
		case hasTime && isRepeat:
			return source.Errorf(file.Path, line, "the series comes again, with no timestamp; keep each scrape in a file of its own")
		case hasTime:
			scrape, f.isDated = named, true
		case f.isDated:
			return source.Errorf(file.Path, line, "this sample has no timestamp, though others do")
		case isRepeat:
			scrape++
		}
		*samples = append(*samples, sample{scrape, number})
		f.extent, f.total = f.extent.including(span{scrape, scrape}), f.total+number
		if err := r.hold(f, series, samples); err != nil {
			return err
		}
	}
	if len(f.series) > 0 {
		r.files = append(r.files, f)
	}
	return cmp.Or(ctx.Err(), lines.Err())
}

// split cuts up a line, if it is of a metric that is read.
func (r *scrapeReader) split(line []byte) (series, value, stamp []byte) {
	end := bytes.IndexAny(line, "{ \t")
	if end < 0 {
		return nil, nil, nil
	}
	if _, known := r.known[string(line[:end])]; !known {
		return nil, nil, nil
	}
	line, _, _ = bytes.Cut(line, []byte(" # {")) // an exemplar
	end = max(end, bytes.LastIndexByte(line, '}')+1)
	value, stamp, _ = bytes.Cut(bytes.TrimSpace(line[end:]), []byte(" "))
	return line[:end], value, bytes.TrimSpace(stamp)
}

// samplesOf parses the labels of a series only the first time that any file has it.
func (r *scrapeReader) samplesOf(f *scrapeFile, series []byte) (*[]sample, error) {
	if samples := f.series[string(series)]; samples != nil {
		return samples, nil
	}
	text := string(series)
	if r.parsed[text] == nil {
		families, err := r.parser.TextToMetricFamilies(strings.NewReader(text + " 0\n"))
		if err != nil {
			return nil, err
		}
		l := labels{}
		for name, family := range families {
			l[nameLabel] = name
			for _, pair := range family.GetMetric()[0].GetLabel() {
				l[pair.GetName()] = pair.GetValue()
			}
		}
		r.parsed[text] = l
	}
	const seriesCost = 12 // samples' worth of memory
	r.held += seriesCost
	f.series[text] = new([]sample)
	return f.series[text], nil
}

// hold accounts for a new sample, and counts a long series at once if its lines say all about it.
func (r *scrapeReader) hold(f *scrapeFile, series []byte, samples *[]sample) error {
	r.held++
	if r.held > MaxHeldSamples {
		return fmt.Errorf("the scrapes are over the limit of %d samples; read them in parts, or from Prometheus", MaxHeldSamples)
	}
	if len(*samples) != pieceSamples || !f.isDated || !r.parsed[string(series)].hasAddress() {
		return nil
	}
	piece := *samples
	r.held, *samples = r.held-len(piece), piece[:0]
	return r.add(r.parsed[string(series)], piece)
}
