package telemetry

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/format/cell"
)

const (
	readBytes = 256 << 10
	// maxOutlineBytes bounds a reply without its series.
	maxOutlineBytes = 16 << 20
	// MaxSamples bounds one series in a reply.
	MaxSamples = 10_000_000
)

// replyReader streams replies of Prometheus's query API. Nearly all of a reply is samples, which it parses in
// place, some ten times as fast as a JSON decoder. The rest, its outline, goes to one.
type replyReader struct {
	text    *bufio.Reader
	outline []byte
	opened  []int // where each open object starts in the outline
	samples []sample
	// depth is that of the object whose samples have been read, or 0.
	depth int
}

// readReplies calls take for each series in one or more replies. The samples are valid only during the call.
func readReplies(text io.Reader, take func(labels, []sample) error) error {
	r := replyReader{text: bufio.NewReaderSize(text, readBytes)}
	inString, escaped := false, false
	for len(r.outline) < maxOutlineBytes {
		c, err := r.text.ReadByte()
		if errors.Is(err, io.EOF) {
			return checkOutline(r.outline)
		} else if err != nil {
			return err
		}
		switch {
		case inString:
			inString, escaped = escaped || c != '"', !escaped && c == '\\'
		case c <= ' ':
			continue
		case c == '"':
			inString = true
		case c == '{':
			r.opened = append(r.opened, len(r.outline))
		case c == '[' && bytes.HasSuffix(r.outline, []byte(`"values":`)):
			c, err = '0', r.readSamples()
		case c == '[' && bytes.HasSuffix(r.outline, []byte(`"value":`)): // of an instant query
			r.samples, r.depth = r.samples[:0], len(r.opened)
			c, err = '0', r.readLoneSample()
		case c == '}' && len(r.opened) > 0:
			err = r.closeObject(take)
		}
		if err != nil {
			return err
		}
		r.outline = append(r.outline, c)
	}
	return errNoReply
}

var (
	errNoReply = errors.New("this is no reply of Prometheus's query API")
	errCutOff  = errors.New("the reply is cut off or damaged")
)

// closeObject hands over a series, and leaves an empty object in its place.
func (r *replyReader) closeObject(take func(labels, []sample) error) error {
	start, isSeries := r.opened[len(r.opened)-1], r.depth == len(r.opened)
	r.opened = r.opened[:len(r.opened)-1]
	if !isSeries {
		return nil
	}
	var series struct{ Metric labels }
	if json.Unmarshal(append(r.outline[start:], '}'), &series) != nil || series.Metric == nil {
		return errNoReply
	}
	r.outline, r.depth = r.outline[:start+1], 0
	return take(series.Metric, r.samples)
}

// readSamples reads a list such as [1700000000,"12"],[1700000060.5,"13"]] to its end.
func (r *replyReader) readSamples() error {
	r.samples, r.depth = r.samples[:0], len(r.opened)
	for len(r.samples) < MaxSamples {
		r.readWholeSamples()
		text, err := r.untilBracket()
		if err != nil {
			return err
		}
		start := 0
		for start < len(text) && (text[start] == ',' || text[start] <= ' ') {
			start++
		}
		if start == len(text) {
			return nil
		}
		if text[start] != '[' {
			return errNoReply
		}
		if err := r.addSample(text[start+1:]); err != nil {
			return err
		}
	}
	return fmt.Errorf("a series is over the limit of %d samples", MaxSamples)
}

// readWholeSamples is a short cut for most samples: whole numbers, as Prometheus writes them after the first.
// It stops at any other, and near the end of what is buffered.
func (r *replyReader) readWholeSamples() {
	const mostDigits, longest = 15, 64
	buffered, _ := r.text.Peek(r.text.Buffered()) // that much is there
	text := buffered
	for len(text) >= longest && string(text[:2]) == ",[" {
		seconds, timeDigits := cell.LeadingDigits(text[2 : 2+mostDigits])
		rest := text[2+timeDigits:]
		value, valueDigits := cell.LeadingDigits(rest[2 : 2+mostDigits])
		if timeDigits == 0 || seconds >= lastSecond || string(rest[:2]) != `,"` || valueDigits == 0 || string(rest[2+valueDigits:][:2]) != `"]` {
			break
		}
		r.samples = append(r.samples, sample{millis(seconds * 1000), float64(int64(value))})
		text = rest[valueDigits+4:]
	}
	_, _ = r.text.Discard(len(buffered) - len(text)) // it is buffered
}

func (r *replyReader) readLoneSample() error {
	text, err := r.untilBracket()
	if err != nil {
		return err
	}
	return r.addSample(text)
}

func (r *replyReader) untilBracket() ([]byte, error) {
	text, err := r.text.ReadSlice(']')
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		return nil, errCutOff
	} else if err != nil {
		return nil, err
	}
	return text[:len(text)-1], nil
}

// lastSecond is the start of the year 2200. A later time is in some other unit.
const lastSecond = 7_258_118_400

func (r *replyReader) addSample(text []byte) error {
	timeText, valueText, _ := bytes.Cut(text, []byte(","))
	seconds, hasTime := parseNumber(timeText)
	value, hasValue := parseNumber(valueText)
	if !hasTime || !hasValue || !(seconds >= 0 && seconds < lastSecond) {
		return fmt.Errorf("the sample [%.60s] is not a time in seconds and a number", text)
	}
	r.samples = append(r.samples, sample{millis(math.Round(seconds * 1000)), value})
	return nil
}

func parseNumber(text []byte) (float64, bool) {
	for len(text) > 0 && text[0] <= '"' {
		text = text[1:]
	}
	for len(text) > 0 && text[len(text)-1] <= '"' {
		text = text[:len(text)-1]
	}
	if v, ok := cell.Float(text); ok {
		return v, true
	}
	v, err := strconv.ParseFloat(string(text), 64) // NaN and +Inf
	return v, err == nil
}

// checkOutline reports a reply that is an error, or that says it is incomplete.
func checkOutline(outline []byte) error {
	for documents := json.NewDecoder(bytes.NewReader(outline)); ; {
		var reply struct {
			Status, Error string
			Warnings      []string
			IsPartial     bool
		}
		err := documents.Decode(&reply)
		mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
		switch {
		case errors.Is(err, io.EOF) && len(outline) > 0:
			return nil
		case mismatch != nil && mismatch.Field == "": // promtool prints only the list of series
		case err != nil && bytes.ContainsAny(outline[:min(1, len(outline))], "{["):
			return errCutOff
		case err != nil:
			return errNoReply
		case reply.Status == "error":
			return fmt.Errorf("the query failed: %s", reply.Error)
		case reply.IsPartial || len(reply.Warnings) > 0:
			return fmt.Errorf("the reply is partial, and would undercount: %s", strings.Join(reply.Warnings, "; "))
		}
	}
}
