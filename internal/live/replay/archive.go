package replay

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/base/escape"
)

// FormatVersion is the version of the measurement files that this build writes. It reads every earlier one.
// Format 2 differs from 1 in its subject's config, which no longer has the defaults.
const FormatVersion = 2

const (
	measurementSuffix = ".jsonl.gz"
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

// public returns the subject as it is written down, without the credentials of URLs in its command.
func (s Subject) public() Subject {
	s.Command = slices.Clone(s.Command)
	for i, arg := range s.Command {
		s.Command[i] = escape.Credentials(arg)
	}
	return s
}

// head is the first line of a measurement file. Each further line is a Request.
type head struct {
	Version int     `json:"version"`
	Subject Subject `json:"subject"`
	Offered int     `json:"offered"`
	Recording
}

// Archive is the measurements of one subject: a folder with a file for each
// probe, named SERIES_DATE_LABEL_RANDOM. Files are added whole and never changed,
// so any number of runs may share it. Measuring afresh opens a new series, and
// only the latest is reused, so that no search mixes two states of a server.
type Archive struct {
	dir     string
	subject Subject
	// version is the format of the files that it adds: that in which its subject is worded.
	version int
	series  int
	unused  []entry // of the current series, oldest first
}

type entry struct {
	series            int
	name, date, label string
}

// SameConfig reports whether the config of a stored subject, in that format version, is the one to be measured.
type SameConfig func(version int, stored map[string]string) bool

// OpenArchive lists a subject's measurements under root. It writes nothing. If there are none, but some
// were stored under another wording of the same config, it goes on with those.
func OpenArchive(root, study, stage string, subject Subject, same SameConfig) (*Archive, error) {
	stageDir := filepath.Join(root, folderName(study), folderName(stage))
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

func readHead(path string) (h head, err error) {
	file, err := os.Open(path)
	if err != nil {
		return h, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return h, err
	}
	err = json.NewDecoder(io.LimitReader(text, MaxEventBytes)).Decode(&h)
	return h, err
}

func parseEntry(name string) (entry, bool) {
	parts := strings.Split(name, "_")
	series, err := strconv.Atoi(parts[0])
	if err != nil || len(parts) != 4 || !strings.HasSuffix(name, measurementSuffix) {
		return entry{}, false
	}
	return entry{series, name, parts[1], parts[2]}, true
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
	a := &Archive{dir: filepath.Join(stageDir, subject.Digest()), subject: subject, version: version, series: 1}
	files, err := os.ReadDir(a.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if e, ok := parseEntry(file.Name()); ok {
			a.unused = append(a.unused, e)
			a.series = max(a.series, e.series)
		}
	}
	a.unused = slices.DeleteFunc(a.unused, func(e entry) bool { return e.series < a.series })
	slices.SortFunc(a.unused, func(x, y entry) int { return cmp.Compare(x.date, y.date) })
	return a, nil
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
		a.series, a.unused = a.series+1, nil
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
	return atomicfile.Write(filepath.Join(a.dir, name), func(file *os.File) error {
		packed := gzip.NewWriter(file)
		lines := json.NewEncoder(packed)
		err := lines.Encode(head{a.version, a.subject.public(), len(recording.Requests), *recording})
		for i := 0; err == nil && i < len(recording.Requests); i++ {
			err = lines.Encode(&recording.Requests[i])
		}
		if err = errors.Join(err, packed.Close()); err != nil {
			return err
		}
		return file.Sync() // a measurement cannot be computed again
	})
}

// ReadRecording reads a measurement file.
func ReadRecording(path string) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	recording, version, err := decodeRecording(file)
	switch {
	case version > FormatVersion:
		return nil, fmt.Errorf("%s has measurement format %d, but this runner reads only up to %d: use a newer runner", path, version, FormatVersion)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged (%w); move it away to measure again", path, err)
	}
	return recording, nil
}

func decodeRecording(packed io.Reader) (*Recording, int, error) {
	text, err := gzip.NewReader(packed)
	if err != nil {
		return nil, 0, err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, MaxEventBytes)
	lines.Scan()
	// A field of the wrong type does not keep the others from being read, so a newer version shows.
	var h head
	if err := cmp.Or(lines.Err(), json.Unmarshal(lines.Bytes(), &h)); err != nil || h.Version > FormatVersion {
		return nil, h.Version, err
	}
	for len(h.Requests) <= min(h.Offered, MaxRequests) && lines.Scan() {
		q := unsent()
		if err := json.Unmarshal(lines.Bytes(), &q); err != nil {
			return nil, h.Version, cmp.Or(lines.Err(), err)
		}
		h.Requests = append(h.Requests, q)
	}
	if lines.Err() == nil && (len(h.Requests) != h.Offered || h.Offered == 0 || h.Offered > h.Planned || !h.Stopped && h.Offered < h.Planned) {
		return nil, h.Version, fmt.Errorf("it has %d requests, not %d", len(h.Requests), h.Offered)
	}
	return &h.Recording, h.Version, lines.Err()
}
