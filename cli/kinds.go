package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func (a *app) kindNames() []string {
	var names []string
	for _, kind := range a.kinds {
		names = append(names, kind.Name)
	}
	return names
}

func (a *app) checkKinds(names []string) error {
	for _, name := range names {
		if !slices.Contains(a.kindNames(), name) {
			return usagef("unknown kind %q%s", name, suggest.Hint(name, a.kindNames()))
		}
	}
	return nil
}

func (a *app) kindsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "kinds [KIND...]",
		Short:     "List the stage kinds, or describe their options",
		Example:   "  runner kinds\n  runner kinds simulate",
		ValidArgs: a.kindNames(),
	}
	format := addChoice(cmd, "format", "markdown gives the manual's page", "text", "markdown")
	cmd.RunE = func(_ *cobra.Command, names []string) error {
		if err := a.checkKinds(names); err != nil {
			return err
		}
		schemas := pipeline.Schemas(a.kinds)
		switch {
		case format.value == "markdown":
			if len(names) == 0 {
				names = a.kindNames()
			}
			a.printKindsPage(schemas, names)
		case len(names) == 0:
			a.printKindList(schemas)
		default:
			for _, name := range names {
				a.printKind(name, schemas.Describe(name+".json"))
			}
		}
		return nil
	}
	return cmd
}

func (a *app) printKindList(schemas *spec.Schemas) {
	grid := table.Grid{Header: []string{"kind", "what it does"}, Numeric: make([]bool, 2)}
	for _, name := range a.kindNames() {
		summary, _, _ := strings.Cut(schemas.Describe(name+".json").Text, "\n")
		summary, _, _ = strings.Cut(summary, ". ")
		grid.Rows = append(grid.Rows, []string{name, strings.TrimSuffix(summary, ".")})
	}
	fmt.Fprint(a.stdout, grid.Text(0))
}

func (a *app) printKind(name string, kind spec.Description) {
	a.sayf("%s\n\n%s\n", name, kind.Text)
	for _, option := range kind.Options {
		facts := option.Type
		if option.Required {
			facts += "; required"
		} else if option.Default != "" {
			facts += "; default " + option.Default
		}
		a.sayf("  %s (%s)\n      %s", option.Name, facts, strings.ReplaceAll(option.Text, "\n\n", "\n      "))
	}
	a.sayf("")
}

func (a *app) printKindsPage(schemas *spec.Schemas, names []string) {
	var links []string
	for _, name := range names {
		links = append(links, fmt.Sprintf("[%s](#%[1]s)", name))
	}
	a.sayf("# Stage kinds\n\nThis page lists every kind of stage and its options. `runner kinds NAME` prints the same for one kind.\n\n%s", strings.Join(links, " · "))
	cell := strings.NewReplacer("|", `\|`, "\n", "<br>").Replace
	firstKind := map[spec.OptionDescription]string{}
	for _, name := range names {
		kind := schemas.Describe(name + ".json")
		a.sayf("\n## %s\n\n%s\n\n| Option | Type | Default | Meaning |\n|---|---|---|---|", name, kind.Text)
		for _, option := range kind.Options {
			outer, _, isNested := strings.Cut(option.Name, ".")
			first, isRepeated := firstKind[option]
			switch {
			case !isRepeated:
				firstKind[option] = name
			case isNested:
				continue
			case slices.ContainsFunc(kind.Options, func(o spec.OptionDescription) bool { return strings.HasPrefix(o.Name, outer+".") }):
				option.Text = fmt.Sprintf("It has the same keys and meaning as in [%s](#%[1]s).", first)
			}
			if option.Required {
				option.Default = "required"
			} else if option.Default != "" {
				option.Default = "`" + option.Default + "`"
			}
			a.sayf("| `%s` | %s | %s | %s |", option.Name, cell(option.Type), cell(option.Default), cell(option.Text))
		}
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema [KIND]",
		Short: "Print the JSON Schema of a spec, for editors, or of one kind",
		Example: `  runner schema > study.schema.json
  # then start the spec with:  # yaml-language-server: $schema=study.schema.json`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: a.kindNames(),
		RunE: func(_ *cobra.Command, names []string) error {
			if err := a.checkKinds(names); err != nil {
				return err
			}
			schemas := pipeline.Schemas(a.kinds)
			schema := schemas.ForEditors(a.kindNames())
			if len(names) == 1 {
				schema = schemas.Standalone(names[0] + ".json")
			}
			_, err := a.stdout.Write(schema)
			return err
		},
	}
}
