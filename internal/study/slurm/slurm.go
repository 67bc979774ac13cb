// Package slurm runs a pipeline's batches as Slurm job arrays, over a shared file system.
//
// The store, not Slurm, says whether an element is done. One that has ended without an outcome was lost,
// to a time limit, a failed node or preemption, and is submitted again. Unless Slurm says that it failed,
// its outcome is first given time to show.
package slurm

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/proc"
	"github.com/studyrunner/studyrunner/pipeline"
)

// Defaults for an Executor.
const (
	DefaultMaxElements = 200
	DefaultRetries     = 2
)

const (
	arrayLimit = 1000 // indices must be below MaxArraySize, which is 1,001 unless a site changed it
	// lightPieces is the least that an element takes of a sweep, since starting one costs about a second.
	lightPieces = 100

	// Polls start quick and slow down, as a share of the time waited so far, to spare the controller.
	minPoll, maxPoll = 250 * time.Millisecond, 10 * time.Second
	pollsPerQuery    = 4
	maxQueryFailures = 10
	commandTimeout   = time.Minute
)

// script is the whole of every job. All else arrives as arguments, so nothing can become shell syntax.
const script = `#!/bin/sh
exec "$1" work "$2" "$SLURM_ARRAY_TASK_ID"
`

// Executor is a [pipeline.Executor]. The running program must be at the same path on every node, and pass
// the arguments "work DIR ELEMENT" to [pipeline.Work]. Empty options are left to Slurm.
type Executor struct {
	Partition, Account, Time, Memory, GPUs string
	CPUs                                   int
	Extra                                  []string // further arguments for sbatch
	MaxElements                            int
	Retries                                int
	Logf                                   func(format string, args ...any)
}

// Elements gives each heavy piece an element of its own, as far as the array's size allows.
func (e *Executor) Elements(pieces int, light bool) int {
	if light {
		pieces = (pieces + lightPieces - 1) / lightPieces
	}
	return min(pieces, max(1, e.MaxElements), arrayLimit)
}

// array is a batch in the queue.
type array struct {
	*Executor
	batch   pipeline.Batch
	jobs    []job
	pending []int
	tries   map[int]int
	jobOf   map[int]job       // of each element's last try
	ended   map[int]time.Time // when an element was first seen to be neither waiting nor running
}

// job is a submitted array. cluster is set if sbatch was given --clusters.
type job struct{ id, cluster string }

// command returns the start of a command that is about the job's cluster.
func (j job) command(program string) []string {
	if j.cluster == "" {
		return []string{program}
	}
	return []string{program, "--clusters=" + j.cluster}
}

// state is what Slurm says of an element.
type state int

const (
	completed state = iota // or forgotten
	active
	failed
)

func parseState(text string) state {
	switch text {
	case "COMPLETED":
		return completed
	case "BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT":
		return failed
	default:
		return active
	}
}

// Execute submits the batch and waits for it. It leaves no job behind.
func (e *Executor) Execute(ctx context.Context, batch pipeline.Batch) (err error) {
	a := &array{Executor: e, batch: batch, tries: map[int]int{}, jobOf: map[int]job{}, ended: map[int]time.Time{}}
	for element := range batch.Elements {
		a.pending = append(a.pending, element)
	}
	if err := os.WriteFile(filepath.Join(batch.Dir, "job.sh"), []byte(script), 0o666); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			a.cancel()
		}
	}()
	if err := a.submit(a.pending); err != nil {
		return err
	}
	return a.wait(ctx)
}

func (a *array) wait(ctx context.Context) error {
	started, queryFailures := time.Now(), 0
	for poll := 1; ; poll++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(time.Since(started)/50, minPoll), maxPoll)):
		}
		a.pending = slices.DeleteFunc(a.pending, a.batch.Done)
		if len(a.pending) == 0 {
			return nil
		}
		if poll%pollsPerQuery != 0 {
			continue
		}
		states, err := a.states()
		if err != nil {
			queryFailures++
			if queryFailures == maxQueryFailures {
				return err
			}
			continue
		}
		queryFailures = 0
		if err := a.resubmitLost(states); err != nil {
			return err
		}
	}
}

func (a *array) cancel() {
	for _, j := range a.jobs {
		if _, err := command(nil, append(j.command("scancel"), j.id)...); err != nil {
			a.logf("could not cancel Slurm job %s: %v", j.id, err)
		}
	}
}

func (a *array) resubmitLost(states map[int]state) error {
	var lost []int
	for _, element := range a.pending {
		ended, seen := a.ended[element]
		switch {
		case states[element] == active:
			delete(a.ended, element)
		case !seen:
			a.ended[element] = time.Now()
		case states[element] == completed && time.Since(ended) < pipeline.FileSystemLag:
		case a.tries[element] > a.Retries:
			log := filepath.Join(a.batch.Dir, strconv.Itoa(element)+".log")
			return fmt.Errorf("element %d of Slurm job %s ended %d times without a result; %s ends with:\n%s",
				element, a.jobs[0].id, a.tries[element], log, proc.Tail(log, 10))
		default:
			lost = append(lost, element)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	a.logf("%s: lost %s; submitting again", a.batch.Name, english.Plural(len(lost), "element", ""))
	return a.submit(lost)
}

func (a *array) submit(elements []int) error {
	runner, err := os.Executable()
	if err != nil {
		return err
	}
	indices := make([]string, len(elements))
	for i, element := range elements {
		indices[i] = strconv.Itoa(element)
		a.tries[element]++
	}
	args := []string{
		"sbatch", "--parsable", "--export=ALL", "--no-requeue", "--open-mode=append",
		"--job-name=" + a.batch.Name, "--array=" + strings.Join(indices, ","),
		"--output=" + filepath.Join(strings.ReplaceAll(a.batch.Dir, "%", "%%"), "%a.log"),
	}
	for _, option := range [][2]string{
		{"--partition=", a.Partition}, {"--account=", a.Account}, {"--time=", a.Time}, {"--mem=", a.Memory}, {"--gpus-per-node=", a.GPUs},
	} {
		if option[1] != "" {
			args = append(args, option[0]+option[1])
		}
	}
	if a.CPUs > 0 {
		args = append(args, "--cpus-per-task="+strconv.Itoa(a.CPUs))
	}
	output, err := command(a.batch.Env, slices.Concat(args, a.Extra, []string{filepath.Join(a.batch.Dir, "job.sh"), runner, a.batch.Dir})...)
	if err != nil {
		return err
	}
	id, cluster, _ := strings.Cut(output[strings.LastIndex(output, "\n")+1:], ";") // after any warnings: "id" or "id;cluster"
	a.jobs = append(a.jobs, job{id, cluster})
	for _, element := range elements {
		a.jobOf[element] = job{id, cluster}
		delete(a.ended, element)
	}
	a.logf("%s: Slurm job %s has %s", a.batch.Name, id, english.Plural(len(elements), "element", ""))
	return nil
}

// states returns what Slurm knows of each element's last try.
func (a *array) states() (map[int]state, error) {
	states, asked := map[int]state{}, map[string]bool{}
	for _, j := range a.jobs {
		if asked[j.cluster] {
			continue
		}
		asked[j.cluster] = true
		// Asking by job id would be an error once Slurm has forgotten the job.
		output, err := command(nil, append(j.command("squeue"),
			"--noheader", "--all", "--array", "--states=all", "--user="+strconv.Itoa(os.Getuid()), "--format=%F %K %T")...)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(output) {
			id, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
			index, text, _ := strings.Cut(rest, " ")
			if element, err := strconv.Atoi(index); err == nil && a.jobOf[element] == (job{id, j.cluster}) {
				states[element] = parseState(text)
			}
		}
	}
	return states, nil
}

func (a *array) logf(format string, args ...any) {
	if a.Logf != nil {
		a.Logf(format, args...)
	}
}

// command runs one of Slurm's programs to its end even after Ctrl-C: a submission that is cut off would
// leave a job whose id nobody knows.
func command(env []string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var output bytes.Buffer
	err := proc.Command{Args: args, Env: append(os.Environ(), env...), Output: &output, Grace: time.Second}.Run(ctx)
	text := strings.TrimSpace(output.String())
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", args[0], err, text)
	}
	return text, nil
}
