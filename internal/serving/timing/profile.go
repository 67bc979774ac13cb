package timing

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// ProfileVersion is the version of the profiles that Write writes. Profiles are users' data: a change to
// the format, or to what a term means, takes a new version, and ParseProfile must still read the old ones.
const ProfileVersion = 1

// MaxProfileBytes is room for about 2,000 entries.
const MaxProfileBytes = 1 << 20

// Profile is a set of fitted coefficients.
type Profile struct {
	Version int     `yaml:"version"`
	Entries []Entry `yaml:"entries"`
}

// Scope says what an entry applies to: one deployment, any on one GPU if Model is "", or anything if GPU is too.
type Scope struct {
	GPU        string `yaml:"gpu,omitempty"`
	Model      string `yaml:"model,omitempty"`
	TP         int    `yaml:"tp,omitempty"`
	FP8Weights bool   `yaml:"fp8_weights,omitempty"`
	FP8KV      bool   `yaml:"fp8_kv,omitempty"`
}

// Entry is the coefficients of one scope.
type Entry struct {
	Scope `yaml:",inline"`
	// Measured lists the Traits of the deployments that it was fitted to.
	Measured []string `yaml:"measured,flow,omitempty"`
	// Assumed names the coefficients that its own measurements could not pin down. It is for the reader.
	Assumed      []string     `yaml:"assumed,flow,omitempty"`
	Coefficients Coefficients `yaml:"coefficients"`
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
	var p Profile
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&p); err != nil {
		return nil, plainYAMLError(err)
	}
	if len(p.Entries) != len(head.Entries.Content) {
		return nil, fmt.Errorf("line %d: an entry is empty", head.Entries.Line)
	}
	seen := map[Scope]bool{}
	for i := range p.Entries {
		e := &p.Entries[i]
		e.GPU = strings.ToLower(e.GPU)
		if err := e.check(seen[e.Scope]); err != nil {
			return nil, fmt.Errorf("line %d: %w", head.Entries.Content[i].Line, err)
		}
		seen[e.Scope] = true
	}
	return &p, nil
}

func (e *Entry) check(repeated bool) error {
	switch {
	case repeated:
		return fmt.Errorf("a second entry for %s", e.Scope)
	case e.Coefficients == Coefficients{}:
		return errors.New("the entry needs coefficients, not all of them 0")
	case e.Scope != Scope{GPU: e.GPU} && (e.GPU == "" || e.Model == "" || e.TP < 1):
		return errors.New("an entry for one deployment needs gpu, model and tp")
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
	if _, err := io.WriteString(w, "# A Study Runner timing profile, for the timing option of simulate. docs/accuracy.md explains it.\n"); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(Profile{Version: ProfileVersion, Entries: p.Entries}), encoder.Close())
}
