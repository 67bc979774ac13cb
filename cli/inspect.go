package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/format/chat"
	"github.com/studyrunner/studyrunner/internal/traffic/profile"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
)

const (
	// inspectedRows is how much of a file that is no trace is shown.
	inspectedRows = 10
	// charsPerToken estimates the lengths of text for which no tokenizer is given.
	charsPerToken = 4

	notATrace = "is not a request trace; if it should be, name its columns, as in --columns arrival_s=time,input_tokens=prompt,output_tokens=reply"
)

func (a *app) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect FILE | URL | MODEL",
		Short: "Describe a trace, a fleet's metrics or a model",
		Example: `  runner inspect trace.csv
  runner inspect Qwen3-32B/config.json
  runner inspect 'logs/*.jsonl.gz'
  runner inspect log.csv --columns arrival_s=ts,input_tokens=in,output_tokens=out --time-unit ms`,
		Args: cobra.ExactArgs(1),
	}
	options, metrics := addLoadFlags(cmd, "format"), addMetricsFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.Format == "" && isModel(args[0]) {
			return a.inspectModel(args[0])
		}
		loaded, observed, err := a.loadOrObserve(cmd.Context(), args[0], options, metrics)
		if err != nil {
			return err
		}
		if observed != nil {
			figures := loaded.Table.Only(workload.IntervalFigures()...)
			_, err := fmt.Fprint(a.stdout, figures.Grid(inspectedRows).Text(cmp.Or(terminalWidth(a.stdout), pipeWidth)))
			return err
		}
		a.sayf("%s\n", loaded.Summary())
		if !loaded.IsTrace {
			_, err := fmt.Fprint(a.stdout, loaded.Table.Grid(inspectedRows).Text(cmp.Or(terminalWidth(a.stdout), pipeWidth)))
			a.warnf("%s %s", args[0], notATrace)
			return err
		}
		p, err := profile.Of(loaded.Table, profile.TextSlots)
		if err == nil {
			_, err = fmt.Fprint(a.stdout, p.Text())
		}
		return err
	}
	return cmd
}

// addLoadFlags gives cmd those of the load kind's options that a trace may need.
func addLoadFlags(cmd *cobra.Command, formatFlag string) *format.Options {
	options, flags := &format.Options{}, cmd.Flags()
	flags.StringVar(&options.Format, formatFlag, "", "the file's format, if it is not recognised")
	flags.StringToStringVar(&options.Columns, "columns", nil, "our name for a column and the file's, as `ours=theirs,...`")
	flags.StringVar(&options.Tokenizer, "tokenizer", "", "a HuggingFace tokenizer.json `file`, to count the tokens of text")
	flags.IntVar(&options.BlockTokens, "block-tokens", 0, "the `tokens` in each prefix block")
	flags.BoolVar(&options.DropBadRows, "drop-bad-rows", false, "leave out malformed rows, and count them")
	flags.Var(optionalChoice{&options.TimeUnit, []string{"s", "ms", "us", "ns"}}, "time-unit", "the unit of arrival times that are numbers")
	flags.Var(optionalChoice{&options.Prompts, []string{"whole", "incremental"}}, "prompts", "whether a later turn's input length counts the earlier turns")
	flags.Var(optionalChoice{&options.Turns, []string{"first", "all"}}, "turns", "which exchanges of each conversation are requests")
	flags.Var(optionalChoice{&options.DateOrder, []string{"dmy", "mdy"}}, "date-order", "whether 01/02/2024 has the day or the month first")
	flags.Var(optionalChoice{&options.Decimal, []string{".", ","}}, "decimal", "the decimal mark")
	return options
}

// optionalChoice is a choice without a default.
type optionalChoice struct {
	value   *string
	allowed []string
}

func (c optionalChoice) String() string { return *c.value }
func (c optionalChoice) Type() string   { return (&choice{allowed: c.allowed}).Type() }

func (c optionalChoice) Set(value string) error {
	*c.value = value
	return (&choice{allowed: c.allowed}).Set(value)
}

// loadFile loads a file or a pattern, and shows its warnings. For text without a tokenizer it
// estimates lengths, and records that in options.
func (a *app) loadFile(ctx context.Context, path string, options *format.Options) (*format.Loaded, error) {
	if options.BlockTokens < 0 {
		return nil, usagef("--block-tokens cannot be negative")
	}
	loaded, err := format.LoadPath(ctx, path, *options)
	if errors.Is(err, chat.ErrNoTokenizer) {
		options.CharsPerToken = charsPerToken
		loaded, err = format.LoadPath(ctx, path, *options)
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range loaded.Warnings {
		a.warnf("warning: %s", warning)
	}
	return loaded, nil
}
