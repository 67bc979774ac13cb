package telemetry

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

// File is a saved scrape, or a saved reply to a query.
type File struct {
	Path string
	// Name is the part of the path that tells it from the other files.
	Name string
	// Replica is the server that a scrape is from, if the user said so.
	Replica string
}

// Find returns the files that a pattern names from dir.
func Find(pattern *format.Pattern, dir string) ([]File, error) {
	matches, err := pattern.PlainFiles(dir)
	files := make([]File, len(matches))
	for i, match := range matches {
		files[i] = File{Path: match.Path, Name: match.Name, Replica: match.Captures.Get("replica").String()}
	}
	return files, err
}

func isJSON(start []byte) bool {
	start = bytes.TrimSpace(start)
	return len(start) > 0 && (start[0] == '{' || start[0] == '[')
}

// ReadFiles reads saved scrapes and replies, in any order, compressed or not.
func ReadFiles(ctx context.Context, files []File, o *Options) (*Observation, error) {
	s, err := o.scope(time.Time{})
	if err != nil {
		return nil, err
	}
	scrapes := scrapeReader{tally: newTally(s), parser: expfmt.NewTextParser(model.UTF8Validation), parsed: map[string]labels{}}
	for _, file := range files {
		err := scrapes.readFile(ctx, file)
		if _, located := errors.AsType[*source.Error](err); err != nil && !located && ctx.Err() == nil {
			err = &source.Error{Path: file.Path, Err: err}
		}
		if err != nil {
			return nil, err
		}
	}
	if err := scrapes.flush(); err != nil {
		return nil, err
	}
	observation, err := scrapes.observation()
	if errors.Is(err, errNoMetrics) && scrapes.unselected > 0 {
		return nil, fmt.Errorf("no series that counts requests matches the selector %s", s.selector)
	} else if errors.Is(err, errNoMetrics) {
		return nil, fmt.Errorf("%s has %w", files[0].Path, err)
	}
	return observation, err
}

func (r *scrapeReader) readFile(ctx context.Context, file File) error {
	opened, err := source.Open(file.Path)
	if err != nil {
		return err
	}
	defer opened.Close()
	text := bufio.NewReaderSize(opened, readBytes)
	if start, _ := text.Peek(1 << 10); !isJSON(start) {
		return r.readScrapes(ctx, file, text)
	}
	return readReplies(text, func(l labels, samples []sample) error {
		if l[nameLabel] == "" {
			return errors.New("a series has no name, as after rate() or sum(): save the counters themselves, with a query such as {__name__=~\"vllm:.*\"}")
		}
		return errors.Join(ctx.Err(), r.add(l, samples))
	})
}
