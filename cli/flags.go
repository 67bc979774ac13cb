package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/pipeline"
)

// studyFlags are those of every command that takes a spec.
type studyFlags struct {
	out  string
	sets []string
}

// addStudyFlags gives cmd, whose first argument is a spec, --out and --set, and completes its arguments.
func (a *app) addStudyFlags(cmd *cobra.Command) *studyFlags {
	f := &studyFlags{}
	cmd.Flags().StringVar(&f.out, "out", pipeline.DefaultOut, "`folder` for artefacts and the store")
	cmd.Flags().StringArrayVar(&f.sets, "set", nil, "override a parameter, as `name=value`; may be repeated")
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 || !strings.Contains(cmd.Use, "STAGE") {
			return []string{"yaml", "yml", "lock"}, cobra.ShellCompDirectiveFilterFileExt
		}
		return a.complete(args, prefix, func(study *pipeline.Study) []string {
			return stageCompletions(study, strings.Contains(cmd.Use, ".port"))
		}), cobra.ShellCompDirectiveNoFileComp
	}
	_ = cmd.RegisterFlagCompletionFunc("set", func(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.complete(args, prefix, paramCompletions), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	})
	return f
}

func (a *app) load(path string, f *studyFlags) (*pipeline.Study, error) {
	if f.out == "" { // most likely a variable that is not set
		return nil, usagef("--out needs a folder")
	}
	return pipeline.Load(path, a.kinds, f.sets...)
}

func (a *app) complete(args []string, prefix string, list func(*pipeline.Study) []string) []string {
	if len(args) == 0 {
		return nil
	}
	study, err := pipeline.Load(args[0], a.kinds)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(list(study), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func stageCompletions(study *pipeline.Study, withPorts bool) []string {
	var names []string
	for _, instances := range study.ByStage() {
		in := instances[0]
		names = append(names, in.StageName)
		for _, port := range in.Ports() {
			if withPorts && port != pipeline.Main {
				names = append(names, in.StageName+"."+port)
			}
		}
	}
	return names
}

func paramCompletions(study *pipeline.Study) []string {
	var names []string
	for _, name := range study.Params.Names() {
		names = append(names, name+"=")
	}
	return names
}

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

// addChoice adds a flag whose default is the first of allowed.
func addChoice(cmd *cobra.Command, name, usage string, allowed ...string) *choice {
	c := &choice{allowed[0], allowed}
	cmd.Flags().Var(c, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}
