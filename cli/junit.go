package cli

import (
	"cmp"
	"encoding/xml"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/pipeline"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Summary string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func newJUnitMessage(text string) *junitMessage {
	text = escape.Credentials(text) // an error may quote an option
	summary, _, _ := strings.Cut(text, "\n")
	return &junitMessage{summary, text}
}

// add records a case. A failed check is a failure, and anything else that went wrong an error.
func (s *junitSuite) add(c junitCase, err error) {
	switch {
	case onlyFailedChecks(err):
		c.Failure = newJUnitMessage(err.Error())
		s.Failures++
	case err != nil:
		c.Error = newJUnitMessage(err.Error())
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
	c.Seconds = cmp.Or(c.Seconds, "0")
	s.Tests++
	s.Cases = append(s.Cases, c)
}

// junitPattern is how the runner's JUnit files start.
const junitPattern = `\A<\?xml [^\n]*\n<testsuites>\n  <testsuite name="[^"]*\.ya?ml" tests="\d+" failures="\d+" errors="\d+" skipped="\d+">\n`

// junitTarget takes a nil study if the spec did not load.
func junitTarget(path string, study *pipeline.Study, force bool) guard.Target {
	target := guard.Target{Path: path, Ours: guard.Unedited(junitPattern), Force: force, Remedy: "pass --force"}
	if study != nil {
		target.UsedAs = study.UsedAs
	}
	return target
}

func writeJUnit(target guard.Target, specPath string, outcome runOutcome) error {
	suite := junitSuite{Name: specPath}
	if outcome.results == nil {
		suite.add(junitCase{Name: "spec", Class: "runner"}, outcome.err)
	}
	for _, r := range outcome.results {
		c := junitCase{Name: r.Name, Class: r.Kind.Name}
		switch r.Status {
		case pipeline.Ran:
			c.Seconds = strconv.FormatFloat(r.Seconds, 'f', 3, 64)
		case pipeline.Skipped, pipeline.Cancelled:
			c.Skipped = newJUnitMessage(cmp.Or(r.Reason, string(r.Status)))
		}
		if r.Manifest != nil {
			for _, answer := range r.Manifest.Answers {
				c.Output += answer.Text + "\n"
				if answer.Table != nil {
					c.Output += answer.Table.Text(0)
				}
			}
			c.Output += strings.Join(r.Manifest.Warnings, "\n")
		}
		suite.add(c, r.Err)
	}
	if outcome.lockChecked {
		suite.add(junitCase{Name: "matches the lock", Class: "lock"}, outcome.lockErr)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	return target.Write(guard.WithChecksum([]byte(xml.Header + string(text) + "\n")))
}
