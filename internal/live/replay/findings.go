package replay

import (
	"bytes"
	"encoding/gob"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Findings is what an experiment found.
type Findings struct {
	// Row is the results row, and Probes has one for each probe.
	Row    table.Record
	Probes []table.Record
	// Requests has the outcomes of each probe, if they were to be kept.
	Requests []*table.Table
	// Groups has the figures of the SLO's groups, if it has any and the server was measured.
	Groups []table.Record
	// Summary continues a sentence that starts with the config's name.
	Summary         string
	Notes, Warnings []string
}

// packedFindings is Findings with its tables as Parquet.
type packedFindings struct {
	Row             table.Record
	Probes          []table.Record
	Requests        [][]byte
	Groups          []table.Record
	Summary         string
	Notes, Warnings []string
}

// Encode serialises the findings for another process of the same build.
func (f *Findings) Encode() ([]byte, error) {
	packed := packedFindings{f.Row, f.Probes, nil, f.Groups, f.Summary, f.Notes, f.Warnings}
	for _, t := range f.Requests {
		var file bytes.Buffer
		if err := t.WriteParquet(&file); err != nil {
			return nil, err
		}
		packed.Requests = append(packed.Requests, file.Bytes())
	}
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(packed)
	return data.Bytes(), err
}

// DecodeFindings is the inverse of [Findings.Encode].
func DecodeFindings(data []byte) (*Findings, error) {
	var packed packedFindings
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&packed); err != nil {
		return nil, err
	}
	f := &Findings{packed.Row, packed.Probes, nil, packed.Groups, packed.Summary, packed.Notes, packed.Warnings}
	for _, file := range packed.Requests {
		t, err := table.ReadParquet(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return nil, err
		}
		f.Requests = append(f.Requests, t)
	}
	return f, nil
}
