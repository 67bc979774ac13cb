package cli

import (
	"cmp"
	"fmt"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/pipeline"
)

// pipeWidth is how wide a preview may be when no terminal says.
const pipeWidth = 160

// printAnswers ends a run with what its stages concluded. Before that come the tables that nothing further
// reads: those short enough to show whole or, if no stage concluded anything, the top of each.
func (a *app) printAnswers(results []*pipeline.Result) {
	read, instances := map[*pipeline.Instance]bool{}, map[string]int{}
	concluded := false
	for _, r := range results {
		instances[r.StageName]++
		concluded = concluded || r.Manifest != nil && len(r.Manifest.Answers) > 0
		for _, upstream := range r.Upstream() {
			read[upstream] = true
		}
	}
	width := terminalWidth(a.stdout)
	for _, r := range results {
		isEnd := r.Preview != nil && !read[r.Instance] && r.Err == nil && instances[r.StageName] <= maxListedInstances
		if isEnd && (r.Preview.Omitted == 0 || !concluded) {
			a.sayf("\n%s:", r.Name)
			fmt.Fprint(a.stdout, r.Preview.Text(cmp.Or(width, pipeWidth)))
		}
	}
	for _, r := range results {
		if r.Manifest == nil {
			continue
		}
		for i, answer := range r.Manifest.Answers {
			if i == 0 {
				answer.Text = r.Name + ": " + answer.Text
			}
			a.sayf("\n%s", answer.Text)
			if answer.Table != nil {
				fmt.Fprint(a.stdout, answer.Table.Text(width))
			}
		}
	}
}

// printFailures ends a run with why its stages failed, where no answer can scroll it away.
func (a *app) printFailures(results []*pipeline.Result) {
	shown := map[string]int{}
	for _, r := range results {
		if r.Err == nil {
			continue
		}
		shown[r.StageName]++
		switch {
		case shown[r.StageName] <= maxListedInstances:
			a.warnf("\n%s failed: %v", escape.Line(r.Name), r.Err)
		case shown[r.StageName] == maxListedInstances+1:
			a.warnf("\nMore instances of %s failed; --json and --junit give every error.", r.StageName)
		}
	}
}
