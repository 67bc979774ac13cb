package predict

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// encode stores a row's values exactly. It leaves out names and types, which blankFigures
// fixes for one build and one set of options, as does the key that it is stored under.
func encode(row table.Record) []byte {
	var data []byte
	for _, cell := range row {
		v := cell.Value
		if !v.Valid {
			data = append(data, 0)
			continue
		}
		word := uint64(v.Int) | math.Float64bits(v.Float) | uint64(len(v.Str))
		if v.Bool {
			word = 1
		}
		data = append(binary.LittleEndian.AppendUint64(append(data, 1), word), v.Str...)
	}
	return data
}

var errDamaged = errors.New("a stored result does not have the expected columns; run again with --force")

// decode fills a copy of a row of typed nulls from what encode made of one like it.
func decode(data []byte, blank table.Record) (table.Record, error) {
	row := slices.Clone(blank)
	for i := range row {
		if len(data) > 0 && data[0] == 0 {
			data = data[1:]
			continue
		}
		if len(data) < 9 {
			return nil, errDamaged
		}
		v, word := &row[i].Value, binary.LittleEndian.Uint64(data[1:])
		v.Valid, data = true, data[9:]
		switch v.Type {
		case table.Int:
			v.Int = int64(word)
		case table.Float:
			v.Float = math.Float64frombits(word)
		case table.Bool:
			v.Bool = word == 1
		default:
			if word > uint64(len(data)) {
				return nil, errDamaged
			}
			v.Str, data = string(data[:word]), data[word:]
		}
	}
	return row, nil
}
