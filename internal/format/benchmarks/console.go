package benchmarks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
)

// console is the format of what vLLM's bench serve and SGLang's bench_serving print. A line may start
// with whatever a log or a comment puts before it.
const (
	console       = "vllm-console"
	consoleBanner = "Serving Benchmark Result"
	noBreakSpace  = "\u00a0" // as in text copied from a web page
	// maxConsoleLineBytes is the longest line that is looked at for a figure or a setting.
	maxConsoleLineBytes = 16 << 10
)

// consoleKeys gives the key in the tools' JSON report for a label, in lower case.
var consoleKeys = sync.OnceValue(func() map[string]string {
	return map[string]string{
		"successful requests": "completed", "failed requests": "failed", "benchmark duration (s)": "duration", "backend": "backend",
		"total input tokens": "total_input_tokens", "total generated tokens": "total_output_tokens",
		"request rate configured (rps)": "request_rate", "traffic request rate": "request_rate",
		"maximum request concurrency": "max_concurrency", "max request concurrency": "max_concurrency",
		"request throughput (req/s)": "request_throughput", "output token throughput (tok/s)": "output_throughput",
		"request goodput (req/s)": "request_goodput",
	}
})

var (
	consoleLatency = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|\W)(mean|median|p[\d.]+) (ttft|tpot|itl|e2el|e2e latency) \((\w+)\)$`)
	})
	consoleArgument = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[( ](model|num_prompts)=('[^'"\\]+'|\d+)`) })
	// endsInWord tells the start of a longer label, such as "Peak", from a log's prefix, such as "INFO".
	endsInWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^| )([A-Z]?[a-z]+|PEAK) $`) })
	colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[\d;]*[A-Za-z]`) })
)

func isConsole(f *tabular.File) bool {
	if f.Syntax == tabular.JSON && f.Columns != nil { // a record may quote the output
		return false
	}
	if hasBanner(f.Head) {
		return true
	}
	if !f.IsFreeText() {
		return false
	}
	text, _ := source.ReadAll(f.Path) // the report follows any amount of progress bars; reading again gives the fault
	return hasBanner(text)
}

func hasBanner(text []byte) bool {
	return bytes.Contains(text, []byte(consoleBanner)) || bytes.Contains(text, []byte(strings.ReplaceAll(consoleBanner, " ", noBreakSpace)))
}

// consoleReader turns each printed report into the one that the tool would have saved.
type consoleReader struct {
	runs      []*run
	announced map[string]json.RawMessage // what was printed of the load since the latest report
	figures   map[string]json.RawMessage // nil outside a report
	start     int                        // the line of the report's banner
}

func readConsole(_ context.Context, f *tabular.File) ([]*run, error) {
	text, err := source.ReadAll(f.Path)
	if err != nil {
		return nil, err
	}
	c := consoleReader{announced: map[string]json.RawMessage{}}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		for part := range bytes.SplitSeq(line, []byte{'\r'}) {
			if len(part) > maxConsoleLineBytes {
				continue
			}
			if err := c.readLine(strings.ReplaceAll(string(part), noBreakSpace, " "), number); err != nil {
				return nil, source.Errorf(f.Path, number, "%w", err)
			}
		}
	}
	if err := c.endReport(); err != nil {
		return nil, source.Errorf(f.Path, c.start, "%w", err)
	}
	return c.runs, nil
}

func (c *consoleReader) readLine(line string, number int) error {
	if strings.Contains(line, "\x1b") {
		line = colourCode().ReplaceAllString(line, "")
	}
	switch {
	case strings.Count(line, consoleBanner) > 1:
		return errors.New("reports stand side by side; put one under the other")
	case strings.Contains(line, consoleBanner):
		err := c.endReport()
		c.figures, c.start = map[string]json.RawMessage{}, number
		return err
	case c.figures != nil && strings.Contains(line, "=========="):
		return c.endReport()
	case strings.Contains(line, "Namespace("):
		err := c.endReport()
		for _, match := range consoleArgument().FindAllStringSubmatch(line, -1) {
			c.announced[strings.Replace(match[1], "model", "model_id", 1)] = json.RawMessage(strings.ReplaceAll(match[2], "'", `"`))
		}
		return err
	}
	colon := strings.LastIndexByte(line, ':')
	if colon < 0 {
		return nil
	}
	key, err := consoleKey(line[:colon])
	value := strings.Join(strings.Fields(strings.Trim(line[colon+1:], "|`*,;\" \t\n")), " ")
	switch {
	case key == "":
		return nil
	case c.figures != nil:
		return cmp.Or(err, c.addFigure(key, value))
	case key == "request_rate" || key == "max_concurrency":
		if _, ok := cell.Float([]byte(value)); ok {
			c.announced[key] = json.RawMessage(strconv.Quote(value))
		}
	}
	return nil
}

// consoleKey returns the key for the label that text ends in, or "".
func consoleKey(text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	for label, key := range consoleKeys() { // no label ends in another
		if start := len(text) - len(label); start >= 0 && strings.EqualFold(text[start:], label) && !endsInWord().MatchString(text[:start]) {
			return key, nil
		}
	}
	match := consoleLatency().FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return "", nil
	}
	key := match[1] + "_" + strings.Replace(match[2], "e2e latency", "e2el", 1) + "_ms"
	if match[3] != "ms" {
		return key, fmt.Errorf("a latency is in %q, where the tools print ms", match[3])
	}
	return key, nil
}

func (c *consoleReader) addFigure(key, value string) error {
	if c.figures[key] != nil {
		return fmt.Errorf("the report that starts on line %d gives this figure twice; the output of several runs may be mixed", c.start)
	}
	switch figure, err := cell.Point.Number([]byte(value)); {
	case key == "backend":
		c.figures[key], _ = json.Marshal(value) // any text encodes
	case value == "not set" || cell.Missing([]byte(value)):
	case err != nil:
		return fmt.Errorf("%.40q %w", value, err)
	default:
		c.figures[key] = num(figure).floatCell().AppendJSON(nil)
	}
	return nil
}

func (c *consoleReader) endReport() error {
	if c.figures == nil {
		return nil
	}
	if len(c.runs) == MaxRuns {
		return errTooManyRuns
	}
	s := &flatReport{keys: c.figures}
	for key, value := range c.announced {
		// A count of prompts may be of conversations, and tells less than a count of failures.
		if s.keys[key] == nil && (key != "num_prompts" || s.keys["failed"] == nil && s.keys["backend"] == nil) {
			s.keys[key] = value
		}
	}
	c.figures, c.announced = nil, map[string]json.RawMessage{}
	if s.keys["completed"] == nil {
		return fmt.Errorf(`the report that starts on line %d has no "Successful requests"`, c.start)
	}
	r, err := s.servingRun("have the tool save a detailed result")
	if err != nil {
		return err
	}
	r.line = c.start
	c.runs = append(c.runs, r)
	return nil
}
