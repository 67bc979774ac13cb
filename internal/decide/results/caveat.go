package results

import (
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Code names a sort of caveat. Programs go by it, since the wording can change.
type Code string

// The codes.
const (
	// Unmeasured is for a GPU, model or setting that no measurement backs.
	Unmeasured Code = "unmeasured"
	// Approximated is for something that the simulator models more simply than it is.
	Approximated     Code = "approximated"
	GrowingQueue     Code = "growing_queue"
	ShortTrace       Code = "short_trace"
	RejectedRequests Code = "rejected_requests"
	TopOfRange       Code = "top_of_range"
	BelowTraceRate   Code = "below_trace_rate"
	Contradiction    Code = "contradiction"
	InvalidProbe     Code = "invalid_probe"
	Provisional      Code = "provisional"
	FewRequests      Code = "few_requests"
	// HiddenMiss is for an hour or a group that misses an SLO which the whole trace meets.
	HiddenMiss Code = "hidden_miss"
	// Contradicted is for a prediction whose timing a measurement contradicts.
	Contradicted Code = "contradicted"
	// Unexercised is for a setting or a column of the trace that had no effect.
	Unexercised Code = "unexercised"
	// OtherModels is for a trace whose models are not those of the configs.
	OtherModels Code = "other_models"
	// Imported is for what another tool's file leaves in doubt, and for a caveat that came without a code.
	Imported Code = "imported"
)

// Caveat is a reason to doubt a row.
type Caveat struct {
	Code Code `json:"code"`
	// Text is a clause about the row, with no capital and no full stop.
	Text string `json:"text"`
}

// caveatSeparator joins the texts in the column caveat, so none of them has it.
const caveatSeparator = "; "

// Caveatf returns a caveat.
func Caveatf(code Code, format string, args ...any) Caveat {
	return Caveat{code, strings.ReplaceAll(fmt.Sprintf(format, args...), caveatSeparator, ", ")}
}

// WithCaveats returns a new list, in which no caveat comes twice.
func WithCaveats(list []Caveat, more ...Caveat) []Caveat {
	list = slices.Clip(list)
	for _, caveat := range more {
		if !slices.Contains(list, caveat) {
			list = append(list, caveat)
		}
	}
	return list
}

// Doubt adds caveats to the row.
func (r *Row) Doubt(caveats ...Caveat) { r.Caveats = WithCaveats(r.Caveats, caveats...) }

// joinCaveats gives the columns caveat and caveat_codes.
func joinCaveats(caveats []Caveat) (texts, codes string) {
	for i, caveat := range caveats {
		if i > 0 {
			texts += caveatSeparator
			codes += " "
		}
		texts += caveat.Text
		codes += string(caveat.Code)
	}
	return texts, codes
}

// CaveatCells gives those two columns.
func CaveatCells(caveats []Caveat) table.Record {
	texts, codes := joinCaveats(caveats)
	return table.Record{{Name: CaveatColumn, Value: table.StringOrNull(texts)}, {Name: CaveatCodesColumn, Value: table.StringOrNull(codes)}}
}

// SplitCaveats reads the columns caveat and caveat_codes.
func SplitCaveats(texts, codes string) []Caveat {
	if texts == "" {
		return nil
	}
	clauses, names := strings.Split(texts, caveatSeparator), strings.Fields(codes)
	caveats := make([]Caveat, len(clauses))
	for i, text := range clauses {
		caveats[i] = Caveat{Imported, text}
		if len(names) == len(clauses) {
			caveats[i].Code = Code(names[i])
		}
	}
	return caveats
}
