package telemetry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

var (
	datedName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(20\d\d)-?(\d\d)-?(\d\d)[T_ /-]?(\d\d)[:_.-]?(\d\d)(?:[:_.-]?(\d\d))?(Z|[+]\d\d:?\d\d|-\d\d:\d\d)?|\d{10,19}(?:\.\d+)?`)
	})
	lastNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.*?)(\d+)(\D*)$`) })
)

// timeInName finds a date with a time of day, or an epoch time, and returns the name without it.
func timeInName(name string) (at millis, stem string, ok bool) {
	for _, parts := range datedName().FindAllStringSubmatch(name, -1) {
		text := parts[0]
		if parts[1] != "" {
			text = fmt.Sprintf("%s-%s-%sT%s:%s:%s%s", parts[1], parts[2], parts[3], parts[4], parts[5], cmp.Or(parts[6], "00"), parts[7])
		}
		if ns, err := new(cell.Clock).Parse([]byte(text)); err == nil {
			return millis(time.Duration(ns).Milliseconds()), strings.Replace(name, parts[0], "", 1), true
		}
	}
	return 0, name, false
}

// numbered splits off the last number in a file's name.
func (f *scrapeFile) numbered() (stem string, number float64) {
	parts := lastNumber().FindStringSubmatch(f.Name)
	if parts == nil {
		return f.Name, math.NaN()
	}
	number, _ = strconv.ParseFloat(parts[2], 64) // digits always parse
	return parts[1] + parts[3], number
}

func groupFiles(files []*scrapeFile, by func(*scrapeFile) string) map[string][]*scrapeFile {
	groups := map[string][]*scrapeFile{}
	for _, f := range files {
		groups[by(f)] = append(groups[by(f)], f)
	}
	return groups
}

// areSuccessive reports whether the files can be of one server: there are several, and no two overlap in time.
func areSuccessive(files []*scrapeFile) bool {
	var spans []span
	for _, f := range files {
		spans = append(spans, f.extent)
	}
	return len(files) > 1 && (!files[0].isDated || len(union(spans)) == len(spans))
}

// nameReplicas takes files whose names differ only in their last number to be of one server, or failing that all of them.
func nameReplicas(files []*scrapeFile) {
	stemOf := func(f *scrapeFile) string {
		stem, _ := f.numbered()
		return stem
	}
	byStem := true
	for _, group := range groupFiles(files, stemOf) {
		byStem = byStem && areSuccessive(group)
	}
	isOneServer := areSuccessive(files)
	for _, f := range files {
		switch {
		case byStem:
			f.Replica = "./" + stemOf(f)
		case isOneServer:
			f.Replica = "."
		default:
			f.Replica = "./" + f.Name
		}
	}
}

// space gives times to the scrapes of one server: a step apart, in the order of their files' numbers or else of their counts.
func (r *scrapeReader) space(files []*scrapeFile) error {
	slices.SortStableFunc(files, func(a, b *scrapeFile) int {
		_, first := a.numbered()
		_, second := b.numbered()
		return cmp.Or(cmp.Compare(first, second), cmp.Compare(a.total, b.total))
	})
	scrapes := millis(0)
	for _, f := range files {
		for _, samples := range f.series {
			for i := range *samples {
				(*samples)[i].at = (scrapes + (*samples)[i].at + 1) * r.step
			}
		}
		scrapes += f.extent.to + 1
	}
	if scrapes > 1 && r.step == 0 {
		return fmt.Errorf("%s: the scrapes do not say when they were taken: put the time in each file's name, as in 1767225600.prom, "+
			"or give step_s if they are of one server and evenly spaced; {replica} in the path tells servers apart", files[0].Path)
	}
	return nil
}

// checkLoneScrapes refuses names such as before-1767225600 and after-1767225660, which may be of one server or two.
func checkLoneScrapes(files []*scrapeFile, servers int) error {
	isClear := func(f *scrapeFile) bool {
		return !f.isNamedByTime || f.extent.length() > 0 || f.extent == files[0].extent && f != files[0]
	}
	if servers < 2 || servers < len(files) || slices.ContainsFunc(files, isClear) {
		return nil
	}
	return fmt.Errorf("%s and %s may be of one server or of two: name one server's scrapes alike but for the time, or put {replica} in the path", files[0].Name, files[1].Name)
}

// flush counts the samples that have waited.
func (r *scrapeReader) flush() error {
	undated := slices.DeleteFunc(slices.Clone(r.files), func(f *scrapeFile) bool { return f.isDated })
	if len(undated) > 0 && (len(undated) < len(r.files) || len(r.ordered) > 0 || r.span != span{earliest, latest}) {
		return &source.Error{Path: undated[0].Path, Err: errors.New("this scrape has no time in its name or its lines, so it cannot be placed among other times")}
	}
	r.isDated = len(undated) == 0
	nameReplicas(slices.DeleteFunc(slices.Clone(r.files), func(f *scrapeFile) bool { return f.Replica != "" }))
	servers := groupFiles(r.files, func(f *scrapeFile) string { return f.Replica })
	if err := checkLoneScrapes(r.files, len(servers)); err != nil {
		return err
	}
	type origin struct{ series, replica string }
	joined := map[origin][]sample{}
	for _, replica := range slices.Sorted(maps.Keys(servers)) {
		if !r.isDated {
			if err := r.space(servers[replica]); err != nil {
				return err
			}
		}
		for _, f := range servers[replica] {
			for series, samples := range f.series {
				key := origin{series, replica}
				if r.parsed[series].hasAddress() {
					key.replica = ""
				}
				joined[key] = append(joined[key], *samples...)
			}
			if r.isDated { // so that the intervals start with the first scrape
				r.extent = r.extent.including(f.extent)
			}
			f.series = nil
		}
	}
	byName := func(a, b origin) int {
		return cmp.Or(cmp.Compare(a.replica, b.replica), cmp.Compare(a.series, b.series))
	}
	for _, key := range slices.SortedFunc(maps.Keys(joined), byName) {
		l := maps.Clone(r.parsed[key.series])
		if key.replica != "" {
			l["replica"] = key.replica
		}
		if err := r.add(l, joined[key]); err != nil {
			return err
		}
	}
	return nil
}
