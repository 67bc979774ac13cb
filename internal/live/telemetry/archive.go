package telemetry

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// FormatVersion is that of the stored observations that this build writes.
const FormatVersion = 1

const (
	storedSuffix = ".observed.json"
	// nameDate sorts as time does, and is a valid file name on Windows.
	nameDate = "20060102T150405.000000Z"
)

// subject is what an observation is of, as the spec words it. Its JSON form names a folder, so a change to
// it orphans what users have stored.
type subject struct {
	URL string `json:"url"`
	// Query is a digest of the URL's query, without its credentials.
	Query    string            `json:"query,omitempty"`
	Headers  map[string]string `json:"headers_env,omitempty"`
	Selector string            `json:"selector,omitempty"`
	From     string            `json:"from,omitempty"`
	To       string            `json:"to,omitempty"`
	StepMs   millis            `json:"step_ms"`
}

// stored is the record of an observation. Its table lies beside it as Parquet, and is written first.
type stored struct {
	Version int       `json:"version"`
	Subject subject   `json:"subject"`
	Date    time.Time `json:"date"`
	Remarks
}

// Archive keeps what was read from a server for one stage. Files are added whole, and never changed.
type Archive struct {
	options *Options
	storage replay.Storage
	subject subject
	dir     string
}

// OpenArchive neither reads nor writes.
func OpenArchive(o *Options, storage replay.Storage) (*Archive, error) {
	s, err := o.scope(time.Now())
	if err != nil {
		return nil, err
	}
	a := &Archive{options: o, storage: storage, subject: subject{
		URL: replay.PublicURL(o.URL), Query: replay.QueryDigest(o.URL), Headers: o.HeadersEnv,
		Selector: s.selector.String(), From: o.From.String(), To: o.To.String(), StepMs: s.step,
	}}
	text, _ := json.Marshal(a.subject) // plain fields always encode
	a.dir = filepath.Join(storage.StageDir(), fmt.Sprintf("%.8x", sha256.Sum256(text)))
	return a, nil
}

// reusable returns the path of the observation that the user wants reused, or "" for a new one. It fails if
// one is stored and the user has not said which.
func (a *Archive) reusable() (string, error) {
	reuse := a.options.Reuse
	if a.storage.Force || !a.storage.Reuse && reuse != nil && !*reuse {
		return "", nil
	}
	files, err := os.ReadDir(a.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	newest := ""
	for _, file := range files {
		if strings.HasSuffix(file.Name(), storedSuffix) {
			newest = filepath.Join(a.dir, file.Name())
		}
	}
	if newest == "" || a.storage.Reuse || reuse != nil {
		return newest, nil
	}
	record, err := readRecord(newest)
	if err != nil {
		return "", err
	}
	return "", fmt.Errorf("the metrics of %s were read on %s: pass --reuse to use those, or --force to read them again (or set the stage's reuse)",
		a.subject.URL, record.Date.Format(time.RFC3339))
}

// Preflight fails if the user must choose between the stored and a new observation, or a key is missing.
func (a *Archive) Preflight() error {
	path, err := a.reusable()
	if err == nil && path == "" {
		_, err = a.options.credentials()
	}
	return err
}

// Observe returns the stored observation, or fetches and stores a new one. Its summary says which, and when.
func (a *Archive) Observe(ctx context.Context) (*Observation, error) {
	path, err := a.reusable()
	if err != nil {
		return nil, err
	}
	if path != "" {
		return readStored(path)
	}
	now := time.Now().UTC()
	o, err := Fetch(ctx, a.options, now)
	if err != nil {
		return nil, err
	}
	path = filepath.Join(a.dir, fmt.Sprintf("%s_%.6s%s", now.Format(nameDate), rand.Text(), storedSuffix))
	record, _ := json.MarshalIndent(stored{FormatVersion, a.subject, now, o.Remarks}, "", "  ") // plain fields always encode
	err = atomicfile.Write(tablePath(path), func(file *os.File) error { return errors.Join(o.Table.WriteParquet(file), file.Sync()) })
	if err == nil {
		err = atomicfile.WriteBytes(path, append(record, '\n'))
	}
	if err != nil {
		return nil, fmt.Errorf("storing the metrics: %w", err)
	}
	o.Summary += "; read on " + now.Format(time.RFC3339)
	return o, nil
}

func tablePath(record string) string { return strings.TrimSuffix(record, ".json") + ".parquet" }

func damaged(path string, err error) error {
	return fmt.Errorf("%s is damaged (%w); pass --force to read the metrics again", path, err)
}

func readRecord(path string) (record stored, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &record)
	}
	switch {
	case record.Version > FormatVersion:
		return record, fmt.Errorf("%s has format %d, but this runner reads only up to %d: use a newer runner", path, record.Version, FormatVersion)
	case err != nil:
		return record, damaged(path, err)
	}
	return record, nil
}

func readStored(path string) (*Observation, error) {
	record, err := readRecord(path)
	if err != nil {
		return nil, err
	}
	o := &Observation{Remarks: record.Remarks}
	data, err := os.ReadFile(tablePath(path))
	if err == nil {
		o.Table, err = table.ReadParquet(bytes.NewReader(data), int64(len(data)))
	}
	if err != nil {
		return nil, damaged(tablePath(path), err)
	}
	o.Summary += fmt.Sprintf("; reused as read on %s, and --force reads them again", record.Date.Format(time.RFC3339))
	return o, nil
}
