package replay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// flagsPlaceholder stands for all the arguments that make the command's program serve a config.
const flagsPlaceholder = "flags"

// launchFlags is what {flags} is for one candidate.
type launchFlags struct {
	words []string
	// options is the one of the words that is the text of a file, and gives way to its path at the launch. It may be empty.
	options string
	// given lists the settings that the words follow, and gaps say where they fall short.
	given []string
	gaps  []fleet.Gap
}

// hasOwnFlags reports a column of the user's that is called flags. Its placeholder is then that cell, like any other's.
func (c Candidate) hasOwnFlags() bool {
	return slices.ContainsFunc(c.cells, func(cell table.Cell) bool { return cell.Name == flagsPlaceholder })
}

// flagsFor returns nothing if the command has no {flags}.
func (c Candidate) flagsFor(command []string) (launchFlags, error) {
	used := placeholdersIn(command...)
	switch {
	case !slices.Contains(used, flagsPlaceholder) || c.hasOwnFlags():
		return launchFlags{}, nil
	case slices.ContainsFunc(command, func(arg string) bool {
		return arg != "{flags}" && slices.Contains(placeholdersIn(arg), flagsPlaceholder)
	}):
		return launchFlags{}, errors.New(`{flags} is several arguments, so it must stand alone; a shell takes them as in [sh, -c, 'exec vllm serve "$@"', sh, "{flags}"]`)
	case startsRunner(command):
		return c.runnerFlags(), nil
	case c.Config.Get("decode_replicas").Number() > 0:
		return launchFlags{}, errors.New("{flags} starts one server, and this config has two pools: start it from its `export`, and give url in place of launch")
	case c.hasSeveralReplicas() && !namesReplicas(used):
		return launchFlags{}, errors.New("{flags} starts one replica, and this config has more: give {replicas} to a script that starts them all, or start it from its `export` and give url in place of launch")
	}
	arguments := fleet.ArgumentsOf(slices.Concat(c.Config, c.cells), false)
	if arguments.Program() == nil || arguments.Checkpoint == "" {
		return launchFlags{}, errors.New("{flags} needs a config with a model, and an engine that is vllm, sglang or trtllm")
	}
	for _, gap := range arguments.Gaps {
		if gap.Lacks != "" {
			return launchFlags{}, fmt.Errorf("{flags} needs a column %s, from labels or derive, for its %s: no server starts without one", gap.Lacks, gap.Column)
		}
	}
	f := launchFlags{options: arguments.Options.Text(), gaps: arguments.Gaps}
	f.words = slices.Concat(arguments.FlagsWith(f.options)...)
	if !namesModel(command, arguments.Checkpoint) {
		f.words, f.given = slices.Concat(arguments.Model(), f.words), []string{"model"}
	} else if c.cells.Get(fleet.CheckpointColumn).Valid && !slices.Contains(used, fleet.CheckpointColumn) {
		return launchFlags{}, errors.New("the command names a model, and the config has a checkpoint of its own: use {checkpoint}, or leave the model to {flags}")
	}
	for _, setting := range fleet.Settings() {
		if setting.HasFlags() {
			f.given = append(f.given, setting.Column)
		}
	}
	return f, nil
}

func (c Candidate) hasSeveralReplicas() bool {
	return c.Config.Get("replicas").Number() > 1 || c.Config.Get("max_replicas").Number() > 1
}

func namesReplicas(used []string) bool {
	return slices.ContainsFunc(used, func(name string) bool {
		return slices.Contains([]string{"replicas", fleet.ServersColumn, fleet.GPUsColumn, fleet.NameColumn, fleet.IDColumn}, name)
	})
}

func namesModel(command []string, checkpoint string) bool {
	names := []string{"model", fleet.ModelIDColumn, fleet.CheckpointColumn}
	for i, arg := range command {
		flag, _, _ := strings.Cut(arg, "=")
		isServedName := flag == "--served-model-name" || i > 0 && command[i-1] == "--served-model-name"
		hasPlaceholder := slices.ContainsFunc(placeholdersIn(arg), func(name string) bool { return slices.Contains(names, name) })
		if !isServedName && (hasPlaceholder || arg == checkpoint || flag == "--model" || flag == "--model-path") {
			return true
		}
	}
	return false
}

func startsRunner(command []string) bool {
	return len(command) > 1 && command[1] == "serve" && (command[0] == "{runner}" || filepath.Base(command[0]) == "runner")
}

// runnerFlags are for `runner serve`, which takes every setting of a fixed fleet and plays all its replicas.
func (c Candidate) runnerFlags() (f launchFlags) {
	for _, setting := range fleet.Settings() {
		if setting.Role > fleet.Serving {
			continue
		}
		v := c.Config.Get(setting.Column)
		if setting.Column == "model" && c.Config.Get("model_spec").Valid {
			v = c.Config.Get(fleet.ModelIDColumn)
		}
		if v.Valid {
			f.words = append(f.words, "--"+strings.ReplaceAll(setting.Column, "_", "-")+"="+v.String())
		}
		f.given = append(f.given, setting.Column)
	}
	return f
}

// withOptionsFile returns the launch with a temporary file's path in place of its text, and a function that removes it.
func (f launchFlags) withOptionsFile(launch Launch) (*Launch, func(), error) {
	dir, err := os.MkdirTemp("", "runner-options-")
	if err != nil {
		return nil, nil, err
	}
	remove := func() { _ = os.RemoveAll(dir) }
	path := filepath.Join(dir, "options.yaml")
	if err := os.WriteFile(path, []byte(f.options+"\n"), 0o600); err != nil {
		remove()
		return nil, nil, err
	}
	launch.Command = slices.Clone(launch.Command)
	for i, arg := range launch.Command {
		if arg == verbatim(f.options) {
			launch.Command[i] = verbatim(path)
		}
	}
	return &launch, remove, nil
}
