package pipeline

import (
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxResidentBytes bounds the stored tables that stay in memory for dependants that have not started.
const maxResidentBytes = 256 << 20

// residents are the tasks whose tables are both in memory and in the store, the least recently used first.
type residents struct {
	mu    sync.Mutex
	tasks []resident
	bytes int
}

type resident struct {
	task  *task
	bytes int
}

// update counts t's tables as just used, and releases others' until the rest fit.
func (r *residents) update(t *task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.tasks, func(other resident) bool { return other.task == t }); i >= 0 {
		r.bytes -= r.tasks[i].bytes
		r.tasks = slices.Delete(r.tasks, i, i+1)
	}
	bytes := t.releasableBytes()
	if bytes == 0 {
		return
	}
	r.tasks = append(r.tasks, resident{t, bytes})
	r.bytes += bytes
	for r.bytes > maxResidentBytes && len(r.tasks) > 1 {
		r.tasks[0].task.releaseTables()
		r.bytes -= r.tasks[0].bytes
		r.tasks = r.tasks[1:]
	}
}

func (t *task) releasableBytes() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unsaved {
		return 0
	}
	bytes := 0
	for _, rows := range t.tables {
		if rows != nil {
			bytes += approximateBytes(rows)
		}
	}
	return bytes
}

func (t *task) releaseTables() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.tables)
}

func approximateBytes(rows *table.Table) int {
	const wordBytes = 8
	bytes := 0
	for _, column := range rows.Columns() {
		bytes += wordBytes*max(column.Len(), len(column.Ints)) + column.Dict.Bytes()
	}
	return bytes
}

// markSaved lets the task's tables go, now that dependants can read them from the store.
func (t *task) markSaved(m *Manifest) {
	t.mu.Lock()
	t.saved, t.unsaved = m, false
	t.mu.Unlock()
	t.run.residents.update(t)
}
