package table

import (
	"bytes"
	"cmp"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// Lists with fewer elements than fewestForRuns are read as they are, and so are those whose runs are shorter than leastMeanRun.
	fewestForRuns, leastMeanRun = 1 << 20, 8
	// The definition levels of a list as WriteParquet lays it out.
	nullList, emptyList, listElement = 0, 1, 2
)

// readRuns reads a long column of lists that WriteParquet wrote, a page at a time, and keeps only its runs. It
// returns nil for any other column.
func (f *ParquetFile) readRuns(field *parquet.Column) (c *Column, err error) {
	defer reportDamage(&err)
	node := field.Column("list")
	if node != nil {
		node = node.Column("element")
	}
	if node == nil || !node.Leaf() || f.file.Metadata().CreatedBy != parquetCreator || node.Type().Kind() != parquet.Int64 {
		return nil, nil
	}
	var entries int64
	groups := f.file.Metadata().RowGroups
	for i := range groups {
		entries += groups[i].Columns[node.Index()].MetaData.NumValues
	}
	if entries < fewestForRuns || entries > MaxRows {
		return nil, nil
	}
	var lists RunLists
	var null []bool
	l, page := &leaf{node: node, values: &Column{Type: Int}, decoded: node.Type().NewValues(nil, nil)}, &pageReader{file: f.file, node: node}
	for i := range groups {
		page.startChunk(&groups[i].Columns[node.Index()].MetaData)
		for page.entriesLeft > 0 {
			l.values.Ints = l.values.Ints[:0]
			if page.next() != nil || page.encoding != format.DeltaBinaryPacked || l.appendEncoded(l.values, page) != nil {
				return nil, nil //nolint:nilerr // the general reader describes the damage
			}
			null = lists.appendPage(page, l.values.Ints, null)
			if len(lists.elements.Runs)*leastMeanRun > max(lists.size, fewestForRuns) {
				return nil, nil
			}
		}
	}
	return f.checked(field, lists.Column("").WithNulls(null), nil)
}

// appendPage adds a page of whole rows, and their marks to null.
func (l *RunLists) appendPage(page *pageReader, values []int64, null []bool) []bool {
	for at := 0; at < page.entries; {
		// A row's first entry has the repetition level 0.
		entries := cmp.Or(bytes.IndexByte(page.repetitions[at+1:], 0)+1, page.entries-at)
		if page.definitions[at] == listElement {
			l.appendValues(values[:entries])
			values = values[entries:]
		}
		l.EndRow()
		null = append(null, page.definitions[at] == nullList)
		at += entries
	}
	return null
}

func (l *RunLists) appendValues(values []int64) {
	for len(values) > 0 {
		count := 1
		for count < len(values) && values[count] == values[0]+int64(count) {
			count++
		}
		l.AppendRun(values[0], count)
		values = values[count:]
	}
}
