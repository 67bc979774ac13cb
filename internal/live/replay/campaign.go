package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Inputs is what a campaign takes besides its options. Configs and Prediction may be nil.
type Inputs struct {
	Trace, Configs, Prediction *table.Table
	Params                     expr.Params
	Storage                    Storage
	// Files are those of launch.files.
	Files  []File
	Digest FileDigester
	Logf   func(format string, args ...any)
}

// Campaign is an experiment for each of a stage's candidates.
type Campaign struct {
	// Warnings are those known before anything is measured.
	Warnings []string

	options     *Options
	inputs      Inputs
	predictions []Candidate
	plans       []plan
}

// plan is one candidate, ready to measure.
type plan struct {
	candidate  Candidate
	subject    Subject
	experiment *Experiment
	session    *Session
	flags      launchFlags
}

// NewCampaign finds every mistake that the data can reveal, so that none costs server time.
func NewCampaign(o *Options, in Inputs) (*Campaign, error) {
	c := &Campaign{options: o, inputs: in}
	candidates, err := c.candidates()
	if err != nil {
		return nil, err
	}
	if _, err := NewLoad(in.Trace, Shape{}); err != nil {
		return nil, err
	}
	if in.Prediction != nil {
		c.predictions = Candidates(in.Prediction)
	}
	subjects := map[string]int{}
	for _, candidate := range candidates {
		p, err := c.prepare(candidate)
		if err != nil {
			return nil, err
		}
		c.plans = append(c.plans, p)
		subjects[p.subject.Digest()]++
	}
	if o.Launch != nil {
		if err := c.checkLaunchesDiffer(); err != nil {
			return nil, err
		}
	}
	for _, p := range c.plans {
		if subjects[p.subject.Digest()] > 1 {
			p.subject.Config[fleet.NameColumn] = p.candidate.Name()
		}
	}
	return c, nil
}

// Len is the number of candidates.
func (c *Campaign) Len() int { return len(c.plans) }

func (c *Campaign) candidates() ([]Candidate, error) {
	o, configs := c.options, c.inputs.Configs
	switch {
	case configs == nil:
		return Candidates(table.New(
			table.Repeat(fleet.NameColumn, table.StringValue(cmp.Or(o.Model, "server")), 1),
			table.Repeat("model", table.StringOrNull(o.Model), 1),
		)), nil
	case configs.Len() == 0:
		return nil, option.Errorf("configs", "there is no config to measure")
	case configs.Len() > 1 && o.Launch == nil:
		return nil, option.Errorf("configs", "%d configs cannot all be the one server at url: give launch, or a single config", configs.Len())
	}
	return Candidates(configs), nil
}

func (c *Campaign) prepare(candidate Candidate) (p plan, err error) {
	o := c.options
	p.candidate, p.subject = candidate, o.subject()
	if c.inputs.Configs != nil || o.Launch != nil {
		p.subject.Config = maps.Clone(candidate.chosen)
	}
	p.experiment, err = c.experiment(candidate)
	if err != nil {
		return p, err
	}
	p.session = &Session{
		Target: Target{URL: o.URL, Model: o.Model, API: o.API, Text: p.subject.Text, Body: p.subject.Body},
		Pacing: p.subject.Pacing, Calibrate: o.Calibrate, ResetPath: o.ResetCache, Overlap: o.Overlap, Authorize: o.Authorize,
		Logf: func(format string, args ...any) {
			c.inputs.Logf("%s: %s", candidate.Name(), fmt.Sprintf(format, args...))
		},
	}
	if o.Launch != nil {
		err = c.prepareLaunch(&p)
	}
	return p, err
}

// prepareLaunch fills the candidate's cells into the texts that start and address its server.
func (c *Campaign) prepareLaunch(p *plan) (err error) {
	o, candidate, target := c.options, p.candidate, &p.session.Target
	fill := func(path, text string) string {
		filled, failure := candidate.Fill(text)
		if failure != nil && err == nil {
			err = option.Errorf(path, "%s: %w", candidate.Name(), failure)
		}
		return filled
	}
	launch := &Launch{Dir: o.LaunchDir, DirLabel: o.LaunchDirLabel, Files: c.inputs.Files, Patience: metrics.FromSeconds(o.Launch.TimeoutS)}
	command := o.commandTexts()
	p.flags, err = candidate.flagsFor(command)
	if err != nil {
		return option.Errorf("launch/command", "%s: %w", candidate.Name(), err)
	}
	for _, arg := range command {
		if arg != "{flags}" || p.flags.given == nil {
			launch.Command = append(launch.Command, fill("launch/command", arg))
			continue
		}
		for _, word := range p.flags.words {
			launch.Command = append(launch.Command, verbatim(word))
		}
	}
	for _, gap := range p.flags.gaps {
		c.warnf("%s: %s", candidate.Name(), gap.Text)
	}
	launch.ReadyURL = fill("launch/ready_url", o.Launch.ReadyURL)
	target.URL = fill("url", o.URL)
	target.Model = fill("model", o.Model)
	p.session.Launch = launch
	p.subject.Command, p.subject.URL, p.subject.Model = launch.Command, PublicURL(target.URL), target.Model
	p.subject.Present.Query, p.subject.Secrets = QueryDigest(target.URL), o.CommandSecrets()

	replicas := candidate.Config.Get("replicas").Number()
	if replicas > 1 && !namesReplicas(placeholdersIn(command...)) && !slices.Contains(p.flags.given, "replicas") {
		c.warnf("%s has %g replicas, but launch.command does not use {replicas}: its row may price another fleet than was measured", candidate.Name(), replicas)
	}
	return err
}

func (c *Campaign) warnf(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

func (c *Campaign) experiment(candidate Candidate) (*Experiment, error) {
	o, trace := c.options, c.inputs.Trace
	e := &Experiment{
		Trace: trace, KeepRequests: o.KeepRequests,
		Row:   results.Row{Config: candidate.Config, Source: results.Measured, PrefixFraction: results.Number(workload.ShareKept(trace))},
		Shape: o.shape(),
		Rules: Rules{SLO: o.SLO, Certain: o.Stop != "never", MaxLag: metrics.FromSeconds(o.MaxSendLagMs / 1000)},
	}
	if limit := candidate.Config.Get("max_model_len").Number(); o.MaxModelLen == 0 && limit > 1 {
		e.Shape.MaxModelLen = int64(limit)
	}
	if o.Concurrency > 0 {
		e.Rules.SLO.Sustained = false // a closed loop cannot fall behind
	}
	if o.Stop == "converged" {
		e.Converge = &o.ConvergenceRule
	}
	if o.Search != "" {
		c.guideSearch(e, candidate)
	}
	var err error
	e.Rules.Judge, err = metrics.NewJudge(o.SLO, metrics.Scope{Trace: trace, Row: e.Row, Params: c.inputs.Params})
	if err != nil {
		return nil, option.Errorf("slo", "%w", err)
	}
	return e, nil
}

// guideSearch starts the search at the predicted peak, with the predicted config as the server's twin.
func (c *Campaign) guideSearch(e *Experiment, candidate Candidate) {
	o, predicted := c.options, c.prediction(candidate)
	rate := o.RateSearch
	rate.Noisy, rate.Predicted = true, predicted.PredictedLoad()
	e.Search = &rate
	if rate.Predicted == 0 && c.inputs.Prediction != nil {
		c.warnf("prediction has no peak for %s, so its search starts blind; simulate it with `search: rate`", candidate.Name())
	}
	if rate.Predicted == 0 || len(rate.Loads) > 0 {
		return
	}
	// A prediction need not be of a config that this simulator knows; the search then does without a twin.
	twin, err := predict.NewTwin(predict.Options{
		Clients: predict.Clients{TimeoutS: o.TimeoutS, Turns: o.Turns, ThinkTimeS: o.ThinkTimeS},
		SLO:     o.SLO, Params: c.inputs.Params, Search: predict.ByRate,
		RateSearch: search.Rate{Vary: rate.Vary, Max: rate.Max, Steps: rate.Steps, Predicted: rate.Predicted},
	}, predicted.Config, e.Trace)
	if err == nil {
		e.Forecast = twin.Forecast
	}
}

// prediction returns the simulated row for a candidate, which may be the candidate's own.
func (c *Campaign) prediction(candidate Candidate) Candidate {
	switch {
	case c.inputs.Prediction == nil:
		return candidate
	case c.inputs.Configs == nil && len(c.predictions) == 1:
		return c.predictions[0]
	}
	if i := slices.IndexFunc(c.predictions, candidate.sameAs); i >= 0 {
		return c.predictions[i]
	}
	return Candidate{}
}

// Measure runs one candidate's experiment, on stored measurements where those may stand.
func (c *Campaign) Measure(ctx context.Context, i int) (found *Findings, err error) {
	p, kept := c.plans[i], c.inputs.Storage
	if p.session.Launch != nil {
		if err := p.subject.Present.inspect(p.session.Launch, c.inputs.Digest); err != nil {
			return nil, err
		}
	}
	if p.flags.options != "" {
		launch, remove, err := p.flags.withOptionsFile(*p.session.Launch)
		if err != nil {
			return nil, err
		}
		defer remove()
		p.session.Launch = launch
	}
	p.session.Archive, err = OpenArchive(kept.Dir, kept.Study, kept.Stage, p.subject, p.candidate.wasStoredAs)
	if err != nil {
		return nil, err
	}
	if !c.options.reuses(kept) {
		p.session.Archive.StartOver()
	}
	if err := p.session.Archive.Adopt(kept.Reuse); err != nil {
		return nil, fmt.Errorf("%s: %w", p.candidate.Name(), err)
	}
	unchecked := p.session.Archive.Unchecked()
	defer p.session.Close()
	found, err = p.experiment.Run(ctx, p.session)
	if err != nil && c.options.Launch != nil {
		return nil, fmt.Errorf("%s: %w", p.candidate.Name(), err)
	}
	if err == nil && len(unchecked) > 0 {
		found.Warnings = append(found.Warnings, fmt.Sprintf("it was measured with %s, which this machine does not have to compare", strings.Join(unchecked, ", ")))
	}
	return found, err
}

// Outcome is the findings of all the candidates. Requests is nil unless they were to be kept.
type Outcome struct {
	Results, Probes, Requests, Groups *table.Table
	Summary                           string
	Notes, Warnings                   []string
}

// Outcome puts together what Measure gave for each candidate.
func (c *Campaign) Outcome(findings []*Findings) (out Outcome, err error) {
	var rows, probes, groups []table.Record
	var requests []*table.Table
	var sentences []string
	for i, found := range findings {
		candidate := c.plans[i].candidate
		rows = append(rows, slices.Concat(found.Row, c.prediction(candidate).predictions(c.options.Search != "")))
		probes = append(probes, found.Probes...)
		requests = append(requests, found.Requests...)
		groups = append(groups, found.Groups...)
		opening := "Measured"
		if len(found.Probes) == 0 {
			opening = "Not measured"
		}
		sentences = append(sentences, fmt.Sprintf("%s: %s %s.", opening, candidate.Name(), found.Summary))
		for _, note := range found.Notes {
			out.Notes = append(out.Notes, candidate.Name()+": "+note)
		}
		for _, warning := range found.Warnings {
			out.Warnings = append(out.Warnings, candidate.Name()+": "+warning)
		}
	}
	out.Summary = strings.Join(sentences, "\n")
	out.Results, err = table.FromRecords(rows...)
	if err != nil {
		return out, err
	}
	// With no server measured, the side ports still have their columns.
	out.Probes, out.Groups = out.Results.Head(0), out.Results.Head(0)
	if len(probes) > 0 {
		out.Probes, err = table.FromRecords(probes...)
	}
	if err == nil && len(groups) > 0 {
		out.Groups, err = table.FromRecords(groups...)
	}
	if err != nil || !c.options.KeepRequests {
		return out, err
	}
	if len(requests) == 0 {
		requests = append(requests, metrics.NewOutcomes(0).Table(c.inputs.Trace.Head(0), ""))
	}
	out.Requests, err = table.Concat(requests...)
	return out, err
}
