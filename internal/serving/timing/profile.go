package timing

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// ProfileVersion is the version of the profiles that Write writes. Profiles are users' data: a change to
// the format, or to what a term means, takes a new version, and ParseProfile must still read the old ones.
const ProfileVersion = 2

// MaxProfileBytes is room for about 2,000 entries.
const MaxProfileBytes = 1 << 20

// Profile is a set of fitted coefficients. Do not change one that has timed a deployment.
type Profile struct {
	Version int `yaml:"version"`
	// Errors are those of predictions that the fit did not see. Those that are missing are the built-in profile's.
	Errors  map[Class]ErrorsBySort `yaml:"errors,omitempty"`
	Entries []Entry                `yaml:"entries"`

	// timed remembers what Time found, since a sweep asks for each of a family's sizes.
	timed sync.Map
}

// Entry is what is known of one scope.
type Entry struct {
	Scope `yaml:",inline"`
	// Measured lists the Traits of the deployments that it was fitted to.
	Measured []string `yaml:"measured,flow,omitempty"`
	// Assumed names the terms that its own measurements could not pin down. It is for the reader.
	Assumed []string `yaml:"assumed,flow,omitempty"`
	// Coefficients replace those of wider entries, and Factors multiply whatever is left.
	Coefficients Values `yaml:"coefficients,omitempty"`
	Factors      Values `yaml:"factors,omitempty"`
	// Errors, for one deployment, is how far the fit stayed from its measurements.
	Errors *Errors `yaml:"errors,flow,omitempty"`
}

// ReadProfile reads a profile's file.
func ReadProfile(path string) (*Profile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxProfileBytes+1))
	if err != nil {
		return nil, err
	}
	profile, err := ParseProfile(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return profile, nil
}

// ParseProfile reads what Write wrote, in this release or an earlier one.
func ParseProfile(text []byte) (*Profile, error) {
	if len(text) > MaxProfileBytes {
		return nil, fmt.Errorf("larger than the limit for a timing profile, %d bytes", MaxProfileBytes)
	}
	// The version comes first, since a newer profile may have keys that this release does not know.
	var head struct {
		Version int       `yaml:"version"`
		Entries yaml.Node `yaml:"entries"`
	}
	switch err := yaml.Unmarshal(text, &head); {
	case err != nil:
		return nil, fmt.Errorf("not a timing profile: %w", plainYAMLError(err))
	case head.Version > ProfileVersion:
		return nil, fmt.Errorf("this timing profile is of version %d, and this runner reads up to version %d; upgrade the runner, or fit again with this one", head.Version, ProfileVersion)
	case head.Version < 1 || len(head.Entries.Content) == 0:
		return nil, errors.New("not a timing profile: it needs a version and entries, as the fit kind writes them")
	}
	p := &Profile{}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	var err error
	if head.Version == 1 {
		var old profile1
		err = decoder.Decode(&old)
		p.Entries = old.migrate()
	} else {
		err = decoder.Decode(p)
	}
	if err != nil {
		return nil, plainYAMLError(err)
	}
	if len(p.Entries) != len(head.Entries.Content) {
		return nil, fmt.Errorf("line %d: an entry is empty", head.Entries.Line)
	}
	seen := map[Scope]bool{}
	for i := range p.Entries {
		e := &p.Entries[i]
		e.GPU = strings.ToLower(e.GPU)
		if head.Version == 1 {
			err = completeFormat1(e.Coefficients)
		}
		err = cmp.Or(err, e.check(seen[e.Scope]))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", head.Entries.Content[i].Line, err)
		}
		seen[e.Scope] = true
	}
	for _, class := range slices.Sorted(maps.Keys(p.Errors)) {
		for _, sort := range slices.Sorted(maps.Keys(p.Errors[class])) {
			if !slices.Contains(Sorts(), sort) || !p.Errors[class][sort].plausible() {
				return nil, fmt.Errorf("errors of %s: %s is not a sort of deployment with figures from 0 to %d", class, sort, maxError)
			}
		}
	}
	p.Version = ProfileVersion
	return p, nil
}

func (e *Entry) check(repeated bool) error {
	switch {
	case repeated:
		return fmt.Errorf("a second entry for %s", e.Scope)
	case len(e.Coefficients)+len(e.Factors)+len(e.Measured) == 0 && e.Family == "":
		return errors.New("the entry needs coefficients or factors")
	case (e.Model != "" || e.TP != 0 || e.FP8KV || e.Variant != "") && (e.GPU == "" || e.Model == "" || e.TP < 1):
		return errors.New("an entry for one deployment needs gpu, model and tp")
	case e.Errors != nil && !e.Errors.plausible():
		return fmt.Errorf("errors must be from 0 to %d", maxError)
	}
	return nil
}

// plainYAMLError keeps the first cause, without the names of Go types.
func plainYAMLError(err error) error {
	var mismatch *yaml.TypeError
	if !errors.As(err, &mismatch) {
		return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	cause := regexp.MustCompile(`field (.*) not found in type .*`).ReplaceAllString(mismatch.Errors[0], `unknown key "$1"`)
	return errors.New(regexp.MustCompile(`cannot unmarshal !!(.*) into .*`).ReplaceAllString(cause, "unexpected $1"))
}

// Write writes the profile as YAML.
func (p *Profile) Write(w io.Writer) error {
	if _, err := io.WriteString(w, "# A Study Runner timing profile, for the timing option of simulate. docs/timing.md explains it.\n"); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(&Profile{Version: ProfileVersion, Errors: p.Errors, Entries: p.Entries}), encoder.Close())
}
