package pipeline

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/internal/study/store"
)

// Survey says, for the targets (none means all) and what they need, what the store under out holds and
// what a run would do. It writes nothing.
func (s *Study) Survey(out string, targets ...string) ([]*Result, error) {
	selected, err := s.selection(targets)
	if err != nil {
		return nil, err
	}
	stored, err := store.OpenToRead(storeDir(out))
	if err != nil {
		return nil, err
	}
	needed, byInstance := ancestors(selected...), map[*Instance]*Result{}
	with := newResolver(s, stored)
	var results []*Result
	for _, in := range s.Instances {
		if needed[in] {
			byInstance[in] = in.survey(with, out, func(upstream *Instance) *Result { return byInstance[upstream] })
			results = append(results, byInstance[in])
		}
	}
	return results, nil
}

// FromOtherOverrides reports whether a result that is not Current was made with other --set values, and
// so answers another question.
func (r *Result) FromOtherOverrides() bool {
	if r.Current {
		return false
	}
	last := readPublished(r.Dir)
	return last != nil && last.Overrides != r.study.overrides()
}

// IsPublished reports whether Dir holds this result, and not that of a later run.
func (r *Result) IsPublished() bool {
	last := readPublished(r.Dir)
	return last != nil && r.Manifest != nil && slices.Equal(last.Files, r.Manifest.Files)
}

// upstreamState is what a survey found upstream of an instance.
type upstreamState struct {
	current  bool   // every result follows from the spec and data as they are, and passed its check
	waitsFor string // a stage that is not simply cached
	blocked  string // why a run would not get this far
}

func (in *Instance) surveyUpstream(resultOf func(*Instance) *Result) upstreamState {
	o := upstreamState{current: true}
	for _, upstream := range in.Upstream() {
		result := resultOf(upstream)
		o.current = o.current && result.Current && result.Err == nil
		switch {
		case result.Status == Skipped:
			o.blocked = result.Reason
		case result.Status != Cached:
			o.waitsFor = cmp.Or(o.waitsFor, upstream.StageName)
		case result.Err != nil:
			o.blocked = upstream.Name + " failed"
		}
	}
	return o
}

func (in *Instance) survey(with *resolver, out string, resultOf func(*Instance) *Result) *Result {
	s := with.store
	r := &Result{Instance: in, Dir: in.dir(out), store: s}
	upstream := in.surveyUpstream(resultOf)
	now, err := in.resolve(with, func(from *Instance) *Manifest { return resultOf(from).Manifest })
	changed := r.adoptStored(&now.recipe, err == nil && upstream.current, with.specTag)

	r.Status = WillRun
	switch {
	case upstream.blocked != "":
		r.Status, r.Reason = Skipped, upstream.blocked
	case err != nil && upstream.waitsFor == "":
		r.Reason = err.Error()
	case changed != "":
		r.Reason = changed + " changed"
	case in.IsLive():
		r.Reason = "it measures a server, or reuses its measurements"
	case r.Manifest == nil:
		r.Reason = "it has no result yet"
	case !r.Current:
		r.Reason = strings.Join(in.changes(&r.Manifest.Recipe, &now, upstream.waitsFor == ""), "; ")
	case r.Manifest.Build != Build():
		r.Reason = "the runner changed"
	case !r.Manifest.intact(s):
		r.Reason = "a stored artefact is missing or damaged"
	case upstream.waitsFor == "":
		r.Reason = in.undelivered(s, r.Manifest)
	}
	switch {
	case r.Reason != "":
	case upstream.waitsFor != "":
		r.Status, r.WaitsFor = Waiting, upstream.waitsFor
	case !r.Current:
		r.Reason = "it is no longer in the store"
	default:
		r.Status = Cached
	}
	return r
}

// adoptStored takes the result of the recipe, if that is known for certain, or else the stage's last result.
// It returns the watched path, if any, whose change makes the recipe's result out of date.
func (r *Result) adoptStored(recipe *Recipe, certain bool, specTag store.Digest) (changed string) {
	if certain {
		if e := readEntry(r.store, recipe.digest()); e != nil {
			r.adopt(e)
			changed = r.changedSince(e, r.store)
			r.Current = changed == ""
			return changed
		}
	}
	last := readPublished(r.Dir)
	if last == nil || last.Spec != specTag {
		return ""
	}
	e := readEntry(r.store, last.digest())
	r.adopt(cmp.Or(e, &entry{Manifest: *last.Manifest}))
	if certain && e != nil && e.Build != Build() && e.Changes(recipe.Settings, r.study.schemas) == nil {
		// An earlier runner filed it under another digest if the kind has gained an option since, or if it
		// keyed neither the program nor what the stage comes after.
		earlier := *recipe
		earlier.Options = e.Options
		if !e.Receipts {
			earlier.Program, earlier.After = "", ""
		}
		r.Current = earlier.digest() == e.digest()
	}
	return ""
}

func (in *Instance) undelivered(s *store.Store, m *Manifest) string {
	for _, d := range in.deliveries {
		if object := m.object(d.name); object != "" && !s.Holds(d.path, object) {
			return d.path + " is missing or differs"
		}
	}
	return ""
}

// changes lists how the recipe differs from the last run's.
func (in *Instance) changes(last *Recipe, now *resolution, inputsKnown bool) []string {
	changes := last.Changes(now.recipe.Settings, in.study.schemas)
	if last.Identity != now.recipe.Identity {
		changes = append(changes, fmt.Sprintf("names changed: %s → %s", last.Identity, now.recipe.Identity))
	}
	if last.Program != now.recipe.Program {
		changes = append(changes, fmt.Sprintf("program %s changed", in.program))
	}
	if inputsKnown && last.After != now.recipe.After {
		changes = append(changes, "what it comes after changed")
	}
	for _, option := range keysOfBoth(last.Sources, now.recipe.Sources) {
		switch sources := now.sources[option]; {
		case slices.Equal(last.Sources[option], now.recipe.Sources[option]):
		case len(sources) == 0:
			changes = append(changes, cmp.Or(in.text(option), "option "+spec.Label(option))+" changed")
		case len(sources) == 1:
			changes = append(changes, fmt.Sprintf("file %s changed", sources[0].Path))
		default:
			changes = append(changes, fmt.Sprintf("the files of %s changed", spec.Label(option)))
		}
	}
	for _, option := range keysOfBoth(last.Inputs, now.recipe.Inputs) {
		if inputsKnown && !bytes.Equal(canonical(last.Inputs[option]), canonical(now.recipe.Inputs[option])) {
			changes = append(changes, fmt.Sprintf("input %s changed", cmp.Or(in.text(option), spec.Label(option))))
		}
	}
	return changes
}
