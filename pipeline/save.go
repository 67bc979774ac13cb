package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	maxCSVRows  = 2000 // a table up to this size is also written as CSV, for people
	previewRows = 10
)

// cannotWrite explains a disk that is full or read-only, and returns any other error as it is.
func cannotWrite(err error) error {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG:
		return fmt.Errorf("cannot write the results: %w; earlier results are intact, and 'runner gc' may free some space", errno)
	case syscall.EACCES, syscall.EROFS:
		return fmt.Errorf("cannot write the results: %w", err)
	default:
		return err
	}
}

// save puts the stage's outputs in the store and describes them in e. Dependants start as soon as the
// digests are known.
func (t *task) save(ctx context.Context, env *Env, e *entry) error {
	e.Remarks, e.Files = env.remarks, []File{}
	for _, file := range env.files {
		if err := t.saveFile(ctx, e, file); err != nil {
			return err
		}
	}
	for _, name := range t.portNames {
		port, err := t.describePort(name, env, e.Files)
		if err != nil {
			return err
		}
		e.Ports = append(e.Ports, port)
	}
	if e.FailedCheck == "" {
		t.provideEarly(env, e.Manifest)
	}
	env.inputs = nil // their memory may go before the slow part

	for _, port := range e.Ports {
		if rows := env.tables[port.Name]; port.IsTable && rows != nil {
			if err := t.saveTable(ctx, e, port.Name, rows); err != nil {
				return err
			}
		}
	}
	if rows := env.tables[Main]; rows != nil && len(e.Answers) == 0 {
		if env.preview != nil {
			rows = rows.Only(env.preview...)
		}
		e.Preview = rows.Grid(previewRows)
	}
	for i, port := range e.Ports {
		if subset, ok := env.subsets[port.Name]; ok {
			var err error
			e.Ports[i].Subset, err = t.saveSubset(ctx, e, subset)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// provideEarly hands dependants the tables in memory.
func (t *task) provideEarly(env *Env, m Manifest) {
	tables := maps.Clone(env.tables)
	for port, subset := range env.subsets {
		if t.isRead(port) {
			tables[port] = applyMask(subset.whole, subset.mask)
		}
	}
	t.mu.Lock()
	if t.readers > 0 {
		t.tables, t.unsaved = tables, true
	}
	t.mu.Unlock()
	m.Ports = slices.Clone(m.Ports)
	t.release(&m)
}

func (t *task) saveTable(ctx context.Context, e *entry, port string, rows *table.Table) error {
	stem := port
	for e.object(stem+".parquet") != "" || e.object(stem+".csv") != "" { // a program's own files keep their names
		stem += ".port"
	}
	if err := t.saveFile(ctx, e, pendingFile{port, stem + ".parquet", rows.WriteParquet}); err != nil || rows.Len() > maxCSVRows {
		return err
	}
	return t.saveFile(ctx, e, pendingFile{port, stem + ".csv", rows.WriteSpreadsheetCSV})
}

func (t *task) describePort(name string, env *Env, files []File) (Port, error) {
	if subset, ok := env.subsets[name]; ok {
		return subset.describe(name), nil
	}
	if t.ports[name].Files {
		own := slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.Port != name })
		return Port{Name: name, Digest: store.Sum(canonical(own))}, nil
	}
	rows := env.tables[name]
	if rows == nil {
		return Port{}, fmt.Errorf("kind %s gave no table for port %q", t.Kind.Name, name)
	}
	return Port{Name: name, Digest: store.Digest(rows.Digest()), IsTable: true, Rows: rows.Len()}, nil
}

func (t *task) saveFile(ctx context.Context, e *entry, file pendingFile) error {
	if !filepath.IsLocal(file.name) || strings.EqualFold(file.name, manifestName) || e.object(file.name) != "" {
		return fmt.Errorf("an artefact cannot be named %q: the name is taken or leaves the stage's folder", file.name)
	}
	object, err := t.put(ctx, file.write)
	if err != nil {
		return err
	}
	e.Files = append(e.Files, File{Name: file.name, Port: file.port, Object: object})
	return nil
}

func (t *task) put(ctx context.Context, write func(io.Writer) error) (store.Digest, error) {
	object, err := t.run.store.Put(func(w io.Writer) error { return write(cancellable{ctx, w}) })
	return object, cannotWrite(err)
}

// cancellable stops a long write when the run is interrupted.
type cancellable struct {
	ctx context.Context
	w   io.Writer
}

func (c cancellable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}
