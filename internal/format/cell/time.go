package cell

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

var (
	errNotTime   = errors.New("is not a time, such as 2024-05-10 13:45:00.25 or a number")
	errZone      = errors.New("has an unknown time zone; write an offset such as +02:00, or Z")
	errTimeRange = errors.New("is out of range for a time; check time_unit")
	// ErrAmbiguousDate is the fault of 01/02/2024 where the order is unknown.
	ErrAmbiguousDate = errors.New("could have the day or the month first; set date_order to dmy or mdy")
	// ErrAmbiguousUnit is the fault of a number that is no epoch time, where the unit is unknown.
	ErrAmbiguousUnit = errors.New("is a time in an unknown unit; set time_unit to s, ms, us or ns, or save a spreadsheet's dates as text")
)

// DateOrder says which comes first in a date such as 01/02/2024.
type DateOrder string

// With EitherOrder each date must tell by itself, as 13/02/2024 does.
const (
	DayFirst    DateOrder = "dmy"
	MonthFirst  DateOrder = "mdy"
	EitherOrder DateOrder = ""
)

// Clock parses the times of one column. It remembers the last date and zone, so it is not for concurrent use.
type Clock struct {
	// Unit is that of times written as numbers. If it is 0 they must be epoch times from the years 2001
	// to 2099, whose size tells the unit.
	Unit    time.Duration
	Decimal Decimal
	Order   DateOrder

	// Seen collects how the times were written.
	Seen Spellings

	date     []byte // as written, with what parts it from the time of day
	midnight int64  // of that date, in seconds since 1970
	zone     []byte // as written after an earlier time of day
	shift    int64  // the seconds that zone adds
}

// Spellings is a set of ways to write a time.
type Spellings uint8

// The ways to write a time.
const (
	AsDate Spellings = 1 << iota
	AsNumber
	AsEpoch // a number whose size told its unit
)

// Parse returns a time in nanoseconds: since 1970 for a date, which is in UTC unless it has an offset.
func (c *Clock) Parse(text []byte) (int64, error) {
	if len(c.date) > 0 && bytes.HasPrefix(text, c.date) {
		return c.timeOfDay(text[len(c.date):])
	}
	number, err := c.Decimal.fixed(text)
	switch {
	case err == nil:
		return c.scale(number)
	case !errors.Is(err, errNotNumber):
		return 0, err
	}
	text = bytes.TrimSpace(text)
	clock := len(text)
	if toHour, _, hasClock := bytes.Cut(text, []byte{':'}); hasClock {
		clock = len(bytes.TrimRight(toHour, "0123456789"))
	}
	date, err := parseDate(strings.TrimRight(string(text[:clock]), " ,Tt_"), c.Order)
	if err != nil {
		return 0, err
	}
	if date.Year() < 1678 || date.Year() > 2261 {
		return 0, errNotTime
	}
	c.Seen |= AsDate
	if clock == len(text) {
		return date.UnixNano(), nil
	}
	c.date, c.midnight = append(c.date[:0], text[:clock]...), date.Unix()
	return c.timeOfDay(text[clock:])
}

func (c *Clock) scale(v fixedPoint) (int64, error) {
	unit, spelling := int64(c.Unit), AsNumber
	if unit == 0 {
		const firstEpoch, lastEpoch = 1_000_000_000 * int64(time.Second), 4_102_444_800 * int64(time.Second)
		for _, candidate := range [...]int64{1e9, 1e6, 1e3, 1} {
			if v.whole >= firstEpoch/candidate && v.whole < lastEpoch/candidate {
				unit, spelling = candidate, AsEpoch
				break
			}
		}
		if unit == 0 {
			return 0, ErrAmbiguousUnit
		}
	}
	if math.Abs(float64(v.whole))*float64(unit) > 9.2e18 {
		return 0, errTimeRange
	}
	c.Seen |= spelling
	half := int64(5e8)
	if v.billionths < 0 {
		half = -half
	}
	return v.whole*unit + (v.billionths*unit+half)/1e9, nil
}

func parseDate(text string, order DateOrder) (time.Time, error) {
	if date, ok := parseAny(text, "2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2-Jan-06",
		"2 January 2006", "Jan 2, 2006", "Jan 2 2006", "January 2, 2006", "Mon, 2 Jan 2006"); ok {
		return date, nil
	}
	dayFirst, asDayFirst := parseAny(text, "2/1/2006", "2-1-2006", "2/1/06")
	monthFirst, asMonthFirst := parseAny(text, "1/2/2006", "1-2-2006", "1/2/06")
	switch {
	case order == EitherOrder && asDayFirst && asMonthFirst && !dayFirst.Equal(monthFirst):
		return time.Time{}, ErrAmbiguousDate
	case order != MonthFirst && asDayFirst:
		return dayFirst, nil
	case order != DayFirst && asMonthFirst:
		return monthFirst, nil
	}
	return time.Time{}, errNotTime
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}

// timeOfDay parses H:MM[:SS[.fraction]] [AM|PM] [zone] on the remembered date.
func (c *Clock) timeOfDay(text []byte) (int64, error) {
	var hour, minute, second int64
	ok := len(text) >= len("15:04:05")
	if ok {
		hour, minute, second, ok = fullClock(binary.LittleEndian.Uint64(text))
	}
	hasSeconds := ok
	if ok {
		text = text[len("15:04:05"):]
	} else {
		text = bytes.TrimLeft(text, " ")
		digits, n := LeadingDigits(text)
		minute, ok = sexagesimal(text[n:])
		if !ok || n == 0 || n > 2 {
			return 0, errNotTime
		}
		hour, text = int64(digits), text[n+3:]
		second, hasSeconds = sexagesimal(text)
		if hasSeconds {
			text = text[3:]
		}
	}
	if hour > 23 || minute > 59 || second > 60 { // 60 is a leap second
		return 0, errNotTime
	}
	var nanoseconds int64
	if hasSeconds && len(text) > 0 && (text[0] == '.' || text[0] == ',') {
		var places int
		nanoseconds, places = parseFraction(text[1:])
		text = text[1+places:]
	}
	seconds := c.midnight + hour*3600 + minute*60 + second
	shift := c.shift
	if !bytes.Equal(text, c.zone) {
		var err error
		shift, err = parseSuffix(text, hour)
		if err != nil {
			return 0, err
		}
		if !bytes.ContainsAny(text, "mM") { // what AM and PM add depends on the hour
			c.zone, c.shift = append(c.zone[:0], text...), shift
		}
	}
	return (seconds+shift)*int64(time.Second) + nanoseconds, nil
}

// SameDay parses spans of text into out for as long as they have the date and zone that Parse saw last, around
// HH:MM:SS with up to nine decimals, and returns how many did. With quoted, each must be in double quotes.
func (c *Clock) SameDay(out []int64, text []byte, spans []source.Span, quoted bool) int {
	const word, mostBytes = 8, 64
	if len(c.date) < word || len(c.date) > 2*word || len(c.zone) > word {
		return 0
	}
	load := func(text []byte) uint64 { return binary.LittleEndian.Uint64(text) }
	var zoneBytes [word]byte
	copy(zoneBytes[:], c.zone)
	zone, zoneMask, zoneLength := load(zoneBytes[:]), uint64(1)<<(8*len(c.zone))-1, len(c.zone)
	tailAt := (len(c.date) - word) & (2*word - 1) // the masks here spare checks of bounds
	head, tail, midnight := load(c.date), load(c.date[tailAt:]), c.midnight+c.shift
	// A value of the length shaped has so many places after its point, or -1 if it has no point.
	shaped, places, digitMask := math.MinInt, 0, uint64(0)
	out = out[:len(spans)]
	for i, span := range spans {
		start, length := int(span.Start), int(span.End-span.Start)
		if start+1+mostBytes > len(text) || quoted && text[start] != '"' {
			return i
		}
		if quoted {
			start, length = start+1, length-2
		}
		value := (*[mostBytes]byte)(text[start:])
		hour, minute, second, ok := fullClock(load(value[tailAt+word:]))
		if !ok || load(value[:]) != head || load(value[tailAt:]) != tail || hour > 23 || minute > 59 || second > 59 {
			return i
		}
		fraction := value[tailAt+2*word:]
		if length != shaped {
			shaped, places = length, length-zoneLength-(tailAt+2*word)-len(".")
			if places < -1 || places == 0 || places > 9 {
				return i
			}
			digitMask = uint64(1)<<(8*min(max(places, 0), word)) - 1
		}
		digits := (load(fraction[1:]) ^ zeros) & digitMask
		nanoseconds := 10 * valueOf(digits)
		if places > word {
			if fraction[1+word]-'0' > 9 {
				return i
			}
			nanoseconds += int64(fraction[1+word] - '0')
		}
		if nonDigits(digits) != 0 || places > 0 && fraction[0] != '.' || load(fraction[(places+1)&15:])&zoneMask != zone {
			return i
		}
		out[i] = (midnight+hour*3600+minute*60+second)*int64(time.Second) + nanoseconds
	}
	return len(spans)
}

// fullClock parses the usual start of a time of day, HH:MM:SS, as one word.
func fullClock(word uint64) (hour, minute, second int64, ok bool) {
	const pattern, colons = 0x30303a30303a3030, 0x0000ff0000ff0000 // 00:00:00
	digits := word ^ pattern
	pairs := digits*10 + digits>>8
	return int64(pairs & 0xff), int64(pairs >> 24 & 0xff), int64(pairs >> 48 & 0xff), nonDigits(digits)|digits&colons == 0
}

// sexagesimal parses a colon and two digits at the start of text.
func sexagesimal(text []byte) (int64, bool) {
	if len(text) < 3 || text[0] != ':' || text[1]-'0' > 9 || text[2]-'0' > 9 {
		return 0, false
	}
	return int64(text[1]-'0')*10 + int64(text[2]-'0'), true
}

// parseSuffix returns the seconds that AM or PM and a zone add to a time of day.
func parseSuffix(text []byte, hour int64) (shift int64, err error) {
	text = bytes.TrimSpace(text)
	if len(text) >= 2 && text[1]|0x20 == 'm' && (text[0]|0x20 == 'a' || text[0]|0x20 == 'p') {
		if hour < 1 || hour > 12 {
			return 0, errNotTime
		}
		shift = (hour%12 - hour) * 3600
		if text[0]|0x20 == 'p' {
			shift += 12 * 3600
		}
		text = bytes.TrimSpace(text[2:])
	}
	text = bytes.TrimSuffix(text, []byte(" UTC"))
	text = bytes.TrimPrefix(bytes.TrimPrefix(text, []byte("UTC")), []byte("GMT"))
	if len(text) == 0 || len(text) == 1 && text[0]|0x20 == 'z' {
		return shift, nil
	}
	if text[0] != '+' && text[0] != '-' {
		if letter := text[0] | 0x20; letter < 'a' || letter > 'z' {
			return 0, errNotTime
		}
		return 0, errZone
	}
	hours, n := LeadingDigits(text[1:])
	minutes, ok := sexagesimal(text[1+n:])
	switch rest := len(text) - 1 - n; {
	case n == 4 && rest == 0:
		hours, minutes = hours/100, int64(hours%100)
	case n == 0 || n > 2 || rest != 0 && (rest != 3 || !ok):
		return 0, errZone
	}
	if hours > 23 || minutes > 59 {
		return 0, errZone
	}
	offset := int64(hours)*3600 + minutes*60
	if text[0] == '-' {
		offset = -offset
	}
	return shift - offset, nil
}
