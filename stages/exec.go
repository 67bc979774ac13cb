package stages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/base/mask"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/study/workdir"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type execStage struct {
	Command   []table.Value          `json:"command"`
	Inputs    execEntries            `json:"inputs"`
	Files     execEntries            `json:"files"`
	Outputs   []string               `json:"outputs"`
	Table     string                 `json:"table"`
	Env       map[string]table.Value `json:"env"`
	PassEnv   []string               `json:"pass_env"`
	SecretEnv []string               `json:"secret_env"`
	TimeoutS  float64                `json:"timeout_s"`

	program string // its path, unless it is looked up on PATH
	inputs  []execInput
}

// execInput is an entry of inputs or files, under the name that the program sees.
type execInput struct{ option, name string }

// execEntries is a list, or a mapping by name.
type execEntries []execEntry

type execEntry struct{ key, name, value string }

func (e *execEntries) UnmarshalJSON(data []byte) error {
	var listed []string
	if json.Unmarshal(data, &listed) == nil {
		for i, value := range listed {
			*e = append(*e, execEntry{key: strconv.Itoa(i), value: value})
		}
		return nil
	}
	var named map[string]string
	err := json.Unmarshal(data, &named)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		*e = append(*e, execEntry{name, name, named[name]})
	}
	return err
}

func (s *execStage) Plan(p *pipeline.Planner) {
	if program := s.Command[0].String(); strings.ContainsAny(program, `/\`) {
		// Its path counts too: the interpreters of two virtual environments have the same content.
		source := pipeline.Source{Path: p.Path("command/0"), Label: program}
		p.Files("command/0", func() ([]pipeline.Source, error) { return []pipeline.Source{source}, nil })
		s.program, _ = filepath.Abs(source.Path)
	} else {
		p.Program(program)
	}
	for _, entry := range s.Inputs {
		s.inputs = append(s.inputs, planExecInput(p, entry))
	}
	for _, entry := range s.Files {
		s.inputs = append(s.inputs, planExecFile(p, entry))
	}
	s.planArguments(p)
	var args []string
	for _, arg := range s.Command {
		args = append(args, arg.String())
	}
	redactArguments(p, "command", s.Command, mask.InCommand(args...))
	for name, value := range s.Env {
		if mask.IsCredential(name, value.String()) {
			p.Redact(pipeline.Option("env", name), pipeline.Redacted(value.String()))
		}
	}
	for i, output := range s.Outputs {
		staysInside(p, pipeline.Option("outputs", strconv.Itoa(i)), output)
	}
	for i, name := range s.PassEnv {
		p.Ambient(pipeline.Option("pass_env", strconv.Itoa(i)), strings.Join(workdir.Inherit(name), ""))
	}
	p.Watch(workdir.OutsidePaths(slices.Concat(args[1:], s.variables(s.PassEnv)))...)
	p.Unkeyed("timeout_s")
	p.Distinct()
	p.Output(pipeline.Main, pipeline.Layout{Files: true})
	if s.Table != "" {
		staysInside(p, "table", s.Table)
		p.Output("table", pipeline.Layout{})
	}
}

func staysInside(p *pipeline.Planner, option, name string) {
	if !filepath.IsLocal(name) {
		p.Errorf(option, "%q must be a relative path inside the program's folder", name)
	}
}

func planExecInput(p *pipeline.Planner, entry execEntry) execInput {
	in := execInput{pipeline.Option("inputs", entry.key), entry.name}
	if !p.IsStage(in.option) && strings.ContainsAny(entry.value, "./") {
		p.Errorf(in.option, "no stage %q; list a file under files", entry.value)
		return in
	}
	if p.Reference(in.option).Files {
		in.name = cmp.Or(in.name, entry.value)
	} else {
		in.name = cmp.Or(in.name, entry.value+".csv")
		if tableWriter(in.name) == nil {
			p.Errorf(in.option, "a table's file name must end in .csv, .json, .jsonl or .parquet")
		}
	}
	p.Ambient(in.option, in.name)
	staysInside(p, in.option, in.name)
	return in
}

func tableWriter(name string) func(*table.Table, io.Writer) error {
	return map[string]func(*table.Table, io.Writer) error{
		".csv": (*table.Table).WriteCSV, ".json": (*table.Table).WriteJSON,
		".jsonl": (*table.Table).WriteJSONLines, ".parquet": (*table.Table).WriteParquet,
	}[strings.ToLower(path.Ext(name))]
}

func (s *execStage) Run(ctx context.Context, env *pipeline.Env) error {
	dir, err := env.Scratch()
	if err != nil {
		return err
	}
	folder := workdir.New(dir)
	for _, input := range s.inputs {
		if err := input.place(folder, env); err != nil {
			return err
		}
	}
	args, err := s.placeCommand(folder, env)
	if err != nil {
		return err
	}
	program := s.describeProgram(args)
	runErr := folder.Run(ctx, program)
	masked, err := folder.MaskOutputs(program.Secrets) // a failed program's folder is kept too
	if err := errors.Join(runErr, err); err != nil {
		return err
	}
	for _, name := range masked {
		env.Warnf("the program wrote a secret to %s; it is replaced by %s there", name, mask.Replacement)
	}
	outputs, err := folder.Outputs(s.Outputs)
	if err != nil {
		return err
	}
	for _, name := range outputs {
		env.SetFile(pipeline.Main, name, folder.Copy(name))
	}
	env.SetFile("", workdir.LogName, folder.Copy(workdir.LogName))
	if s.Table == "" {
		return nil
	}
	loaded, err := format.LoadPath(ctx, folder.Path(s.Table), format.Options{})
	if err != nil {
		return err
	}
	for _, warning := range loaded.Warnings {
		env.Warnf("%s", strings.ReplaceAll(warning, folder.Path(s.Table), s.Table))
	}
	env.SetTable("table", loaded.Table)
	return nil
}

func (in execInput) place(folder *workdir.Folder, env *pipeline.Env) error {
	for _, source := range env.Sources(in.option) {
		if err := folder.Add(source.Label, source.Path); err != nil {
			return err
		}
	}
	for _, given := range env.Gathered(in.option) {
		if given.Table != nil {
			return folder.Write(in.name, func(f *os.File) error { return tableWriter(in.name)(given.Table, f) })
		}
		for _, file := range given.Files { // copied, so that the program cannot damage the store
			if err := folder.Write(path.Join(in.name, file.Name), atomicfile.CopyOf(file.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// variables returns NAME=value for the inherited ones, and then for those of env.
func (s *execStage) variables(inherited []string) []string {
	env := workdir.Inherit(inherited...)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		env = append(env, name+"="+s.Env[name].String())
	}
	return env
}

func (s *execStage) describeProgram(args []string) workdir.Program {
	program := workdir.Program{
		Args:    args,
		Env:     s.variables(slices.Concat(s.PassEnv, s.SecretEnv)),
		Timeout: time.Duration(s.TimeoutS * float64(time.Second)),
	}
	program.Secrets = append(mask.InEnvironment(program.Env), mask.InURLs(args...)...)
	for _, name := range s.SecretEnv {
		program.Secrets = append(program.Secrets, os.Getenv(name))
	}
	return program
}
