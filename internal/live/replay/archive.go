package replay

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/base/escape"
)

// FormatVersion is the version of the measurement files that this build writes. It reads every earlier one.
// Format 2 differs from 1 in its subject's config, which no longer has the defaults, and in having an [Origin].
const FormatVersion = 2

const (
	measurementSuffix = ".jsonl.gz"
	// adoptedName is the file that gives an origin to those of a folder's measurements that have none.
	adoptedName = "format-1-origin.json"
	// nameDate sorts as time does, and is a valid file name on Windows.
	nameDate = "20060102T150405.000000Z"
	// maxFolderName leaves room for a digest within any file system's limit.
	maxFolderName = 64
)

// Subject is everything but the trace that a measurement depends on. Its JSON
// form names a folder, so a change to it orphans what users have measured.
type Subject struct {
	// URL is a [PublicURL].
	URL     string                     `json:"url"`
	Model   string                     `json:"model,omitempty"`
	API     API                        `json:"api"`
	Text    bool                       `json:"text,omitempty"`
	Body    map[string]json.RawMessage `json:"body,omitempty"`
	Pacing  Pacing                     `json:"pacing"`
	Command []string                   `json:"command,omitempty"`
	Config  map[string]string          `json:"config,omitempty"`
	// Present is stored with each measurement, and compared in place of being part of the folder's name.
	Present Present `json:"-"`
	// Secrets are left out of what is written down.
	Secrets []string `json:"-"`
}

// Digest tells servers apart. One that the study does not launch is known by its
// address, whatever its config: that is all that a run knows before its first stage.
func (s Subject) Digest() string {
	if s.Command == nil {
		s.Config = nil
	}
	text, _ := json.Marshal(s) // Body came from valid JSON, and the rest cannot fail
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// label names what a probe sent and, if the digest leaves that out, to which config.
func (s Subject) label(load *Load) string {
	if s.Command != nil || len(s.Config) == 0 {
		return load.digest
	}
	text, _ := json.Marshal(s.Config) // strings always encode
	return fmt.Sprintf("%s-%.8x", load.digest, sha256.Sum256(text))
}

// public returns the subject as it is written down, without the credentials in its command and body.
func (s Subject) public() Subject {
	s.Command = slices.Clone(s.Command)
	for i, arg := range s.Command {
		for _, secret := range s.Secrets {
			arg = strings.ReplaceAll(arg, secret, hidden)
		}
		s.Command[i] = escape.Credentials(arg)
	}
	s.Body = maps.Clone(s.Body)
	for name := range BodySecrets(s.Body) {
		s.Body[name] = json.RawMessage(strconv.Quote(hidden))
	}
	return s
}

// Archive is the measurements of one subject: a folder with a file for each
// probe, named SERIES_DATE_LABEL_RANDOM. Files are added whole and never changed,
// so any number of runs may share it. Measuring afresh opens a new series, and
// only the latest of the present origin is reused, so that no search mixes two states of a server.
type Archive struct {
	dir     string
	subject Subject
	// version is the format of the files that it adds: that in which its subject is worded.
	version int
	series  int
	// lastSeries is the highest in the folder, of any origin.
	lastSeries int
	unused     []entry // of the current series, oldest first
}

type entry struct {
	series            int
	name, date, label string
	origin            *Origin // nil if none was recorded or adopted
}

// SameConfig reports whether the config of a stored subject, in that format version, is the one to be measured.
type SameConfig func(version int, stored map[string]string) bool

// OpenArchive lists a subject's measurements under root. It writes nothing. If there are none, but some
// were stored under another wording of the same config, it goes on with those.
func OpenArchive(root, study, stage string, subject Subject, same SameConfig) (*Archive, error) {
	stageDir := Storage{Dir: root, Study: study, Stage: stage}.StageDir()
	a, err := listArchive(stageDir, subject, FormatVersion)
	if err != nil || same == nil || slices.ContainsFunc(a.unused, a.isOfConfig) {
		return a, err
	}
	folders, _ := os.ReadDir(stageDir) // listArchive has reported what matters
	for _, folder := range folders {
		for h := range heads(filepath.Join(stageDir, folder.Name())) {
			earlier := subject
			earlier.Config = h.Subject.Config
			if earlier.Digest() == folder.Name() && same(h.Version, earlier.Config) {
				return listArchive(stageDir, earlier, h.Version)
			}
		}
	}
	return a, nil
}

// heads yields the head of one readable file for each config that a folder has.
func heads(dir string) iter.Seq[head] {
	return func(yield func(head) bool) {
		files, _ := os.ReadDir(dir)
		seen := map[string]bool{}
		for _, file := range files {
			e, ok := parseEntry(file.Name())
			if !ok || seen[e.config()] {
				continue
			}
			h, err := readHead(filepath.Join(dir, e.name))
			seen[e.config()] = err == nil
			if err == nil && !yield(h) {
				return
			}
		}
	}
}

func parseEntry(name string) (entry, bool) {
	parts := strings.Split(name, "_")
	series, err := strconv.Atoi(parts[0])
	if err != nil || len(parts) != 4 || !strings.HasSuffix(name, measurementSuffix) {
		return entry{}, false
	}
	return entry{series: series, name: name, date: parts[1], label: parts[2]}, true
}

// config is the part of the label that names the config, if any.
func (e entry) config() string {
	_, config, _ := strings.Cut(e.label, "-")
	return config
}

func (a *Archive) isOfConfig(e entry) bool {
	return e.config() == entry{label: a.subject.label(&Load{})}.config()
}

func listArchive(stageDir string, subject Subject, version int) (*Archive, error) {
	a := &Archive{dir: filepath.Join(stageDir, subject.Digest()), subject: subject, version: version}
	files, err := os.ReadDir(a.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if e, ok := parseEntry(file.Name()); ok {
			a.unused = append(a.unused, e)
			a.lastSeries = max(a.lastSeries, e.series)
		}
	}
	if err := a.readOrigins(); err != nil {
		return nil, err
	}
	a.unused = slices.DeleteFunc(a.unused, func(e entry) bool {
		if e.origin == nil {
			return e.series < a.lastSeries
		}
		return !a.subject.Present.matches(e.origin)
	})
	slices.SortFunc(a.unused, func(x, y entry) int { return cmp.Or(x.series-y.series, cmp.Compare(x.date, y.date)) })
	a.series = a.lastSeries + 1
	if len(a.unused) > 0 {
		a.series = a.unused[len(a.unused)-1].series
	}
	a.unused = slices.DeleteFunc(a.unused, func(e entry) bool { return e.series < a.series })
	return a, nil
}

func (a *Archive) readOrigins() error {
	var adopted *Origin
	path := filepath.Join(a.dir, adoptedName)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &adopted)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is damaged (%w); move it away", path, err)
	}
	for i := range a.unused {
		e := &a.unused[i]
		h, err := readHead(filepath.Join(a.dir, e.name))
		e.origin = cmp.Or(h.Origin, adopted)
		if err != nil { // kept, so that reading it reports the damage
			e.origin = &a.subject.Present.Origin
		} else if e.origin != nil {
			a.subject.Present.ignore(e.origin.Created)
		}
	}
	return nil
}

// Adopt gives the present origin to measurements that recorded none, so that any later change shows. Unless
// the user vouches for them, the files must be known not to have changed since.
func (a *Archive) Adopt(vouched bool) error {
	i := slices.IndexFunc(a.unused, func(e entry) bool { return e.origin == nil })
	if i < 0 {
		return nil
	}
	present := &a.subject.Present
	date, _ := time.Parse(nameDate, a.unused[i].date) // with no date, every file is in doubt
	if doubts := present.doubts(date); len(doubts) > 0 && !vouched {
		return fmt.Errorf("the measurement of %s does not record %s, which may have changed since: "+
			"pass --reuse once if the server is the same, or --force to measure again", date.Format(time.RFC3339), strings.Join(doubts, ", "))
	}
	text, _ := json.Marshal(present.Origin) // strings always encode
	if string(text) == "{}" {
		return nil
	}
	return atomicfile.WriteBytes(filepath.Join(a.dir, adoptedName), append(text, '\n'))
}

// Unchecked returns the files that the reusable measurements depend on, but that this machine lacks.
func (a *Archive) Unchecked() []string {
	if len(a.unused) == 0 || a.unused[0].origin == nil {
		return nil
	}
	return a.subject.Present.lacks(a.unused[0].origin)
}

// IsMeasurement reports whether a file is one that an archive of probes or of metrics keeps.
func IsMeasurement(path string) bool {
	_, ok := parseEntry(filepath.Base(path))
	return ok || filepath.Base(path) == adoptedName || strings.Contains(filepath.Base(path), ".observed.")
}

// folderName keeps a plain name, and makes any other safe but still distinct.
func folderName(name string) string {
	plain := strings.Map(func(r rune) rune {
		if r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '-'
	}, name)
	if plain == name && name != "" && len(name) <= maxFolderName {
		return name
	}
	return fmt.Sprintf("%.*s-%.4x", maxFolderName, plain, sha256.Sum256([]byte(name)))
}

// Latest returns the newest recording that could be reused, or nil.
func (a *Archive) Latest() (*Recording, error) {
	if len(a.unused) == 0 {
		return nil, nil
	}
	return ReadRecording(filepath.Join(a.dir, a.unused[len(a.unused)-1].name))
}

// StartOver opens a new series, in which nothing is stored yet.
func (a *Archive) StartOver() {
	if len(a.unused) > 0 {
		a.series, a.unused = a.lastSeries+1, nil
	}
}

// take hands out the oldest recording of load that judge accepts. Each is handed
// out once, so that a repeated probe is another measurement.
func (a *Archive) take(load *Load, judge func(*Recording) (*Assessment, error)) (*Assessment, error) {
	for i, e := range a.unused {
		if e.label != a.subject.label(load) {
			continue
		}
		path := filepath.Join(a.dir, e.name)
		recording, err := ReadRecording(path)
		if err != nil {
			return nil, err
		}
		if recording.Planned != load.Len() {
			return nil, fmt.Errorf("%s is of another trace than its name says; move it away to measure again", path)
		}
		if assessment, err := judge(recording); err != nil || assessment != nil {
			a.unused = slices.Delete(a.unused, i, i+1)
			return assessment, err
		}
	}
	return nil, nil
}

// prepare makes sure, before a probe is paid for, that it can be stored.
func (a *Archive) prepare() error {
	err := os.MkdirAll(a.dir, 0o777)
	if err == nil {
		var trial string
		trial, err = atomicfile.Temp(a.dir, atomicfile.Bytes(nil))
		if err == nil {
			return os.Remove(trial)
		}
	}
	return fmt.Errorf("cannot keep measurements: %w", err)
}

func (a *Archive) add(load *Load, recording *Recording) error {
	name := fmt.Sprintf("%d_%s_%s_%.6s%s", a.series, recording.Date.Format(nameDate), a.subject.label(load), rand.Text(), measurementSuffix)
	a.subject.Present.noteCreated()
	return atomicfile.Write(filepath.Join(a.dir, name), func(file *os.File) error {
		packed := gzip.NewWriter(file)
		lines := json.NewEncoder(packed)
		err := lines.Encode(head{a.version, a.subject.public(), &a.subject.Present.Origin, len(recording.Requests), *recording})
		for i := 0; err == nil && i < len(recording.Requests); i++ {
			err = lines.Encode(&recording.Requests[i])
		}
		err = errors.Join(err, packed.Close())
		if err != nil {
			return err
		}
		return file.Sync() // a measurement cannot be computed again
	})
}
