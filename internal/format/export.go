package format

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/format/chat"
	"github.com/studyrunner/studyrunner/internal/format/trace"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The formats of MuxServe's two files.
const (
	MuxServe        = "muxserve"
	MuxServeCluster = "muxserve-cluster"
)

// Export is the plan to write a table in a format.
type Export struct {
	Format string
	Files  []ExportFile
	// Cluster is for the format [MuxServeCluster].
	Cluster chat.Cluster
}

// ExportFile is one file of an export.
type ExportFile struct {
	// Name depends on all that the path says about the content, and on nothing else in it.
	Name string
	Path string
}

// PlanExport says which files an export to path has. Without a format, the path's extension gives it.
// A further extension .gz or .zst compresses the file.
func PlanExport(format, path string) (*Export, error) {
	stem, compression := path, strings.ToLower(filepath.Ext(path))
	if compression == ".gz" || compression == ".zst" {
		stem = path[:len(path)-len(compression)]
	} else {
		compression = ""
	}
	extension := filepath.Ext(stem)
	if format == "" {
		format = strings.ToLower(strings.TrimPrefix(extension, "."))
		if !slices.Contains([]string{"csv", "json", "jsonl", "parquet"}, format) {
			return nil, errors.New("set format, or end the path in .csv, .json, .jsonl or .parquet")
		}
	}
	name := "table." + format
	switch format {
	case "parquet":
		if compression != "" {
			return nil, fmt.Errorf("no tool opens a Parquet file inside %s", compression)
		}
	case MuxServe:
		name = "workload.json"
	case MuxServeCluster:
		name = "cluster.yaml"
	case "mooncake":
		name = "mooncake.jsonl"
	case "azure", "vidur", "splitwise", "blis":
		name = format + ".csv"
	}
	e := &Export{Format: format, Files: []ExportFile{{name + compression, path}}}
	if format == "blis" {
		if strings.EqualFold(extension, ".yaml") {
			return nil, errors.New("name the CSV file; the YAML header is written beside it")
		}
		e.Files = append(e.Files, ExportFile{"blis.yaml", strings.TrimSuffix(stem, extension) + ".yaml"})
	}
	return e, nil
}

// Needs reports whether the format needs the lengths of requests, and their arrivals.
func (e *Export) Needs() (lengths, arrivals bool) {
	lengths = slices.Contains(trace.Formats(), e.Format) || e.Format == MuxServe || e.Format == MuxServeCluster
	return lengths, lengths && e.Format != "vidur"
}

// Writers checks the table, and returns a function that writes each of the Files.
func (e *Export) Writers(t *table.Table) (writers []func(io.Writer) error, warnings []string, err error) {
	write := map[string]func(io.Writer) error{"csv": t.WriteCSV, "json": t.WriteJSON, "jsonl": t.WriteJSONLines, "parquet": t.WriteParquet}[e.Format]
	if write == nil {
		write, warnings, err = e.traceWriter(t)
		if err != nil {
			return nil, nil, err
		}
	}
	writers = append(writers, compressed(write, filepath.Ext(e.Files[0].Name)))
	if e.Format == "blis" {
		writers = append(writers, func(w io.Writer) error {
			_, err := io.WriteString(w, trace.BLISHeader)
			return err
		})
	}
	return writers, warnings, nil
}

func (e *Export) traceWriter(t *table.Table) (write func(io.Writer) error, warnings []string, err error) {
	switch e.Format {
	case MuxServe:
		write, err = chat.WorkloadWriter(t)
		return write, nil, err
	case MuxServeCluster:
		return chat.ClusterWriter(t, e.Cluster)
	}
	w, err := trace.NewWriter(t)
	if err != nil {
		return nil, nil, err
	}
	if e.Format == "blis" {
		var empty int
		w, empty, err = w.Answered()
		if err != nil {
			return nil, nil, err
		}
		if empty > 0 {
			warnings = append(warnings, fmt.Sprintf("left out %s without input or output tokens, which BLIS cannot run", readable.Count(empty, "request")))
		}
		if t.Column("model") != nil {
			warnings = append(warnings, "the file names no models, so BLIS sends every request to the one that it simulates; to keep models apart, filter the trace first")
		}
	}
	if e.Format != "mooncake" {
		if t.Column("blocks") != nil {
			warnings = append(warnings, fmt.Sprintf("the %s format has no place for blocks, so the file loses the trace's shared prefixes", e.Format))
		}
		return map[string]func(io.Writer) error{"azure": w.Azure, "vidur": w.Vidur, "splitwise": w.Splitwise, "blis": w.BLIS}[e.Format], warnings, nil
	}
	_, err = trace.BlockTokens(t)
	return w.Mooncake, warnings, err
}

// ReplayCommands returns, for a table that Writers took, how other tools play the file. Their defaults
// for its time unit and block size differ from the format's. A command is stored with the result, which
// does not depend on the path, so it names the file and the user's server by shell variables.
func (e *Export) ReplayCommands(t *table.Table) []string {
	switch e.Format {
	case "mooncake":
		size, _ := trace.BlockTokens(t) // Writers has reported any fault
		return []string{
			fmt.Sprintf(`vllm bench serve --model "$MODEL" --dataset-name timed_trace --dataset-path "$FILE" --num-prompts %d --self-timed --ignore-eos `+
				`--timed-trace-sec-multiplier 0.001 --timed-trace-chunk-hash-size %d`, t.Len(), size),
			fmt.Sprintf(`guidellm run --backend "kind=openai_http,target=$URL" --data "kind=mooncake,path=$FILE,hash_id_block_size=%d" --profile kind=replay,time_scale=0.001`, size),
			fmt.Sprintf(`aiperf profile --model "$MODEL" --url "$URL" --streaming --input-file "$FILE" --custom-dataset-type mooncake_trace --fixed-schedule --isl-block-size %d`, size),
		}
	case "blis":
		return []string{`blis replay --model "$MODEL" --trace-header "${FILE%.*}.yaml" --trace-data "$FILE"`}
	}
	return nil
}

func compressed(write func(io.Writer) error, extension string) func(io.Writer) error {
	return func(out io.Writer) (err error) {
		var packer io.WriteCloser
		switch extension {
		case ".gz":
			packer = gzip.NewWriter(out)
		case ".zst":
			packer, err = zstd.NewWriter(out, zstd.WithEncoderConcurrency(1))
			if err != nil {
				return err
			}
		default:
			return write(out)
		}
		if err := write(packer); err != nil {
			return err
		}
		return packer.Close()
	}
}
