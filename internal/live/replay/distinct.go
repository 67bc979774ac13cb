package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// checkLaunchesDiffer refuses a launch that leaves out a setting in which two candidates differ: they would start
// the same server, and both be called measured. Defaults may differ, since the engine chooses them as the config did.
func (c *Campaign) checkLaunchesDiffer() error {
	o := c.options
	used := placeholdersIn(append(o.commandTexts(), o.Launch.ReadyURL, o.URL, o.Model)...)
	routes := slices.ContainsFunc(c.plans, func(p plan) bool {
		return p.candidate.hasSeveralReplicas() || p.candidate.Config.Get("decode_replicas").Number() > 0
	})
	for _, setting := range fleet.Settings() {
		if setting.Assumed || setting.Column == "router" && !routes {
			continue
		}
		carriers := slices.DeleteFunc(slices.Clone(used), func(name string) bool { return !carries(name, setting) })
		gap := c.gapIn(setting.Column)
		// Candidates whose carriers read alike must agree in the setting. One of them is kept to compare the others with.
		first := map[string]Candidate{}
		for _, p := range c.plans {
			key := p.carried(carriers, gap == "" && slices.Contains(p.flags.given, setting.Column))
			other, found := first[key]
			if found && differ(other, p.candidate, setting.Column) {
				return leftOut(setting, other, p, gap)
			}
			if _, chosen := p.candidate.chosen[setting.Column]; chosen || !found {
				first[key] = p.candidate
			}
		}
	}
	return nil
}

// gapIn gives a sentence, after a full stop, if {flags} cannot give some candidate's value of a setting.
func (c *Campaign) gapIn(column string) string {
	for _, p := range c.plans {
		for _, gap := range p.flags.gaps {
			if gap.Column == column {
				return ". " + gap.Text
			}
		}
	}
	return ""
}

// carries reports whether a placeholder can tell a server of a setting. A script may make anything of a config's
// name or of a column of the user's.
func carries(placeholder string, setting fleet.Setting) bool {
	if setting.Column == "kv_blocks" { // It may be copied from each server's log, and so follow from the rest.
		return true
	}
	switch placeholder {
	case setting.Column, fleet.NameColumn, fleet.IDColumn:
		return true
	case fleet.ModelIDColumn:
		return setting.Column == "model"
	case fleet.ServersColumn:
		return setting.Role == fleet.PoolSize
	case fleet.GPUsColumn:
		return setting.Role == fleet.PoolSize || slices.Contains([]string{"tp", "pp", "dp"}, setting.Column)
	}
	return !fleet.IsColumn(placeholder)
}

// carried is all that the launch is told which may bear on a setting.
func (p plan) carried(carriers []string, byFlags bool) string {
	var told []string
	for _, name := range carriers {
		told = append(told, cmp.Or(p.candidate.Config.Get(name).String(), p.candidate.cells.Get(name).String()))
	}
	if byFlags {
		told = append(told, p.flags.words...)
	}
	return strings.Join(told, "\x00")
}

func (c Candidate) valueOf(column string) string {
	return cmp.Or(c.chosen[column], c.Config.Get(column).String(), "the default")
}

func differ(a, b Candidate, column string) bool {
	return (a.chosen[column] != "" || b.chosen[column] != "") && a.valueOf(column) != b.valueOf(column)
}

func leftOut(setting fleet.Setting, other Candidate, p plan, gap string) error {
	column := setting.Column
	remedy := fmt.Sprintf("use {%s}", column)
	if setting.HasFlags() && p.flags.words == nil {
		remedy = fmt.Sprintf("use {flags} or {%s}", column)
	}
	return option.Errorf("launch/command", "%q has %s %s and %q has %s, but the launch leaves %s out, so neither would be measured as it is: %s, or keep the configs of one value%s",
		other.Name(), column, other.valueOf(column), p.candidate.Name(), p.candidate.valueOf(column), column, remedy, gap)
}

func (o *Options) commandTexts() []string {
	texts := make([]string, len(o.Launch.Command))
	for i, arg := range o.Launch.Command {
		texts[i] = arg.String()
	}
	return texts
}
