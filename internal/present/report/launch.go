package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/present/deploy"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// launch says how to serve a candidate with its engine.
type launch struct {
	Commands []command
	Notes    []string
	// Files start the whole fleet. A row that is not one of our configs has none.
	Files []deploy.File
}

// command starts one replica of a pool. Text is for a POSIX shell.
type command struct{ Intro, Text string }

// poolPrefixes returns what the columns of each of a candidate's pools start with.
func poolPrefixes(r row) []string {
	if r.number("decode_replicas") > 0 {
		return []string{"", "decode_"}
	}
	return []string{""}
}

// poolCell gives a setting of a pool. What the decode pool leaves out is as in the main pool.
func poolCell(r row, prefix, column string) table.Value {
	if own := r.get(prefix + column); own.Valid {
		return own
	}
	return r.get(column)
}

// replicaGPUs is NaN if the row has no tp.
func replicaGPUs(r row, prefix string) float64 {
	gpus := poolCell(r, prefix, "tp").Number()
	for _, column := range []string{"pp", "dp"} {
		if size := poolCell(r, prefix, column).Number(); size > 1 {
			gpus *= size
		}
	}
	return gpus
}

// describePool words one pool, as in "2 replicas of 4 × H100", or returns "" if the row does not say.
func describePool(r row, prefix string) string {
	replicas, gpus, gpu := r.number(prefix+"replicas"), replicaGPUs(r, prefix), strings.ToUpper(r.text(prefix+"gpu"))
	if !(replicas >= 1 && gpus >= 1) || gpu == "" {
		return ""
	}
	noun := "replica"
	if len(poolPrefixes(r)) > 1 {
		noun = cmp.Or(strings.TrimSuffix(prefix, "_"), "prefill") + " replica"
	}
	count := readable.Count(int(replicas), noun)
	if autoscales(r) && prefix == "" {
		count = r.text("min_replicas") + " to " + readable.Count(int(r.number("max_replicas")), "autoscaled "+noun)
	}
	if spares := r.number("spare_replicas"); spares > 0 {
		count += " and " + readable.Count(int(spares), "spare")
	}
	return fmt.Sprintf("%s of %s\u00a0×\u00a0%s", count, readable.Number(gpus), gpu)
}

func autoscales(r row) bool { return r.number("max_replicas") > r.number("min_replicas") }

// describeFleet words a candidate's model and hardware, or returns "" if the row does not say.
func describeFleet(r row) string {
	pools := mapped(poolPrefixes(r), func(prefix string) string { return describePool(r, prefix) })
	if r.text("model") == "" || slices.Contains(pools, "") {
		return ""
	}
	return r.text("model") + " on " + strings.Join(pools, " and ")
}

// launchOf returns nil for a row that names no model, or none of its engine's settings.
func launchOf(r row) *launch {
	l, prefixes := &launch{}, poolPrefixes(r)
	for _, prefix := range prefixes {
		arguments := fleet.ArgumentsOf(r.table.Record(r.index), prefix != "")
		if arguments.Checkpoint == "" || len(arguments.Flags) == 0 {
			return nil
		}
		intro := "These are the settings that the results record:"
		if pool := describePool(r, prefix); pool != "" {
			intro = "Start " + pool + ":"
		}
		l.Commands = append(l.Commands, command{intro, shellCommand(arguments, prefix+"options.yaml")})
		for _, gap := range arguments.Gaps {
			if note := inert(gap.Text); !slices.Contains(l.Notes, note) {
				l.Notes = append(l.Notes, note)
			}
		}
	}
	if r.get(fleet.IDColumn).Valid {
		l.addFiles(r)
	}
	l.Notes = append(l.Notes, fleetNotes(r)...)
	return l
}

func (l *launch) addFiles(r row) {
	files, err := deploy.Files(r.table.Record(r.index))
	if err != nil {
		l.Notes = append(l.Notes, "There are no deployment files, because "+inert(err.Error())+".")
	}
	for _, file := range files {
		l.Files = append(l.Files, deploy.File{Name: file.Name, Text: inertLines(file.Text)})
	}
}

// fleetNotes say what a fleet has beyond the command of one replica.
func fleetNotes(r row) (notes []string) {
	if autoscales(r) {
		notes = append(notes, "The study assumed an autoscaler with the policy "+r.text(fleet.AutoscaleColumn)+". Only Kubernetes can scale; the shell and Compose files run the largest size.")
	}
	router := cmp.Or(r.text("router"), "its own")
	switch {
	case len(poolPrefixes(r)) > 1:
		return append(notes, "A proxy must send each request to a prefill replica and then to a decode replica; the study assumed "+router+" routing.")
	case r.get("router").Valid && (r.number("replicas") > 1 || r.number("spare_replicas") > 0 || autoscales(r)):
		return append(notes, "The replicas need a load balancer; the study assumed "+router+" routing.")
	}
	return notes
}

// shellCommand has a line for each flag. It first writes the options file, if the engine needs one.
func shellCommand(arguments fleet.Arguments, optionsFile string) string {
	quote := func(word string) string { return escape.Shell(inert(word)) }
	program := slices.Concat(arguments.Program(), arguments.Model())
	lines := mapped(slices.Insert(arguments.FlagsWith(optionsFile), 0, program), func(words []string) string {
		return strings.Join(mapped(words, quote), " ")
	})
	text := strings.Join(lines, " \\\n  ")
	if options := arguments.Options.Text(); options != "" {
		return `printf '%s\n' ` + quote(options) + " >" + optionsFile + "\n" + text
	}
	return text
}
