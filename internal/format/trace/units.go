package trace

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxEpochSpan is the longest that a trace lasts if its times' size is to tell their unit. Microseconds
// from a trace's 17th minute to its 68th have the size of epoch seconds, and would span decades.
const maxEpochSpan = 2 * 365 * 24 * time.Hour

// checkTimes refuses arrivals, in nanoseconds, whose unit is in doubt. implied says that the unit was the format's.
func (l layout) checkTimes(column *table.Column, spellings cell.Spellings, implied bool) error {
	arrivals := column.Ints
	if column.Null != nil {
		arrivals = table.New(column).Filter(column.Null, false).Columns()[0].Ints
	}
	switch {
	case len(arrivals) == 0:
		return nil
	case spellings&cell.AsDate != 0 && spellings&cell.AsNumber != 0:
		return errors.New("the times mix dates with numbers")
	case spellings&cell.AsEpoch != 0 && slices.Max(arrivals)-slices.Min(arrivals) > int64(maxEpochSpan):
		return errors.New("as epoch times, the arrivals would span years; set time_unit to s, ms, us or ns")
	case implied && spellings == cell.AsNumber && l.maxMeanGap > 0:
		return l.checkImpliedUnit(arrivals)
	}
	return nil
}

// checkImpliedUnit asks for the unit where the format's gives traffic that another unit explains as well:
// other tools write the same keys in other units.
func (l layout) checkImpliedUnit(arrivals []int64) error {
	const (
		// Times read as milliseconds that lie between these would, as seconds, be from the years 2020 to 2040.
		firstEpochSeconds, lastEpochSeconds = 1.577e9 * 1e6, 2.209e9 * 1e6
		// A few requests may lie far apart by chance.
		enoughRequests = 10
		// Someone may type this many whole seconds by hand, but a tool that writes fractions would not.
		mostTyped = 50
		// A trace that is this long and this slow is likelier to be a fast one in milliseconds.
		longTrace, slowGap = 1000, 2 * time.Second
	)
	first, last := slices.Min(arrivals), slices.Max(arrivals)
	inMilliseconds := l.unit == time.Millisecond
	if inMilliseconds && first > firstEpochSeconds && last < lastEpochSeconds {
		return fmt.Errorf("the %s format counts milliseconds, but these times look like epoch seconds; set time_unit to ms or s", l.name)
	}
	if first == last || first > int64(earliestDate) { // an epoch time confirms its unit
		return nil
	}
	span := time.Duration(last - first)
	meanGap := span / time.Duration(len(arrivals)-1)
	unit, other := "s", "ms"
	if inMilliseconds {
		unit, other = "ms", "us"
	}
	allWhole := !slices.ContainsFunc(arrivals, func(ns int64) bool { return ns%int64(l.unit) != 0 })
	switch {
	case inMilliseconds && (meanGap < 10*time.Millisecond || span < time.Second && meanGap < 100*time.Millisecond):
		other = "s"
	case meanGap > l.maxMeanGap && len(arrivals) >= enoughRequests:
	case meanGap > 10*l.maxMeanGap && allWhole:
	case l.hasFractions && allWhole && meanGap > time.Second && len(arrivals) > mostTyped:
	case l.hasFractions && meanGap > slowGap && len(arrivals) >= longTrace:
	default:
		return nil
	}
	return fmt.Errorf("the %s format counts in %s, which puts %s in %s, so the times may be in %s; set time_unit to %[2]s or %[5]s",
		l.name, unit, readable.Count(len(arrivals), "request"), readable.Duration(span.Seconds()), other)
}
