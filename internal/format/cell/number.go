// Package cell parses single values as people and programs spell them: numbers, times and lists of
// ids. Its errors say what is wrong with the value, for a caller to put after it: `"x" is not a number`.
package cell

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

var (
	errNotNumber = errors.New("is not a number")
	errNotWhole  = errors.New("is not a whole number")
	errTooLarge  = errors.New("is too large")
	// ErrAmbiguousNumber is the fault of 1.234 where the decimal mark is unknown.
	ErrAmbiguousNumber = errors.New(`could have a decimal mark or a thousands mark; set decimal to "." or ","`)
)

// Int parses an optional minus and up to 19 digits, and nothing else.
func Int(text []byte) (int64, bool) {
	digits := text
	if len(text) > 0 && text[0] == '-' {
		digits = text[1:]
	}
	v, n := LeadingDigits(digits)
	if n == 0 || n != len(digits) || n > 19 {
		return 0, false
	}
	if len(digits) < len(text) {
		return -int64(v), v <= -math.MinInt64
	}
	return int64(v), v <= math.MaxInt64
}

// ShortCounts parses spans of text into out for as long as they hold one to eight digits with no zero in
// front, and returns how many did. It takes eight bytes at once, since a loop over numbers of varying
// length spends most of its time on mispredicted branches.
func ShortCounts(out []int64, text []byte, spans []source.Span) int {
	out = out[:len(spans)]
	for i, span := range spans {
		start, length := int(span.Start), uint(span.End-span.Start)
		if length-1 >= 8 || start+8 > len(text) {
			return i
		}
		word := binary.LittleEndian.Uint64(text[start:start+8]) ^ zeros
		digits := word << ((8 - length) * 8 & 63)
		if nonDigits(digits) != 0 || uint(byte(word))<<3 < length-1 {
			return i
		}
		out[i] = valueOf(digits)
	}
	return len(spans)
}

// zeros turns a word of eight characters, by exclusive or, into one of eight digits from 0 to 9.
const zeros = 0x3030303030303030

// nonDigits has the high bit of the word's first byte that is above 9, and perhaps of later bytes.
func nonDigits(digits uint64) uint64 {
	return (digits + 0x7676767676767676 | digits) & 0x8080808080808080
}

// valueOf returns the number that eight digits spell, the lowest byte first.
func valueOf(digits uint64) int64 {
	v := (digits * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
	v = (v * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
	return int64(v * (10000<<32 + 1) >> 32)
}

// LeadingDigits returns the value of the n digits that text starts with, which wraps past 19 digits.
func LeadingDigits(text []byte) (v uint64, n int) { return moreDigits(0, 0, text) }

// manyDigits is LeadingDigits for text that is likely to start with eight or more.
func manyDigits(text []byte) (v uint64, n int) {
	for ; n+8 <= len(text); n += 8 {
		digits := binary.LittleEndian.Uint64(text[n:]) ^ zeros
		if nonDigits(digits) != 0 {
			break
		}
		v = v*1e8 + uint64(valueOf(digits))
	}
	return moreDigits(v, n, text)
}

// moreDigits goes on from the value of the first n digits, a byte at a time.
func moreDigits(v uint64, n int, text []byte) (uint64, int) {
	for ; n < len(text) && text[n]-'0' <= 9; n++ {
		v = v*10 + uint64(text[n]-'0')
	}
	return v, n
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// plainFloat parses digits with at most one point after the first, if they are at most 19 besides a lone zero in front.
func plainFloat(text []byte) (float64, bool) {
	whole, n := LeadingDigits(text)
	if n == len(text) {
		return float64(whole), n > 0 && n < len(powersOfTen)
	}
	if n == 0 || text[n] != '.' {
		return 0, false
	}
	fraction, places := manyDigits(text[n+1:])
	significant := n + places
	if n == 1 && whole == 0 {
		significant = places
	}
	if n+1+places != len(text) || significant >= len(powersOfTen) {
		return 0, false
	}
	return quotient(whole*powersOfTen[places]+fraction, powersOfTen[places]), true
}

// quotient returns the float nearest to a / b, where b is a power of ten.
func quotient(a, b uint64) float64 {
	if a == 0 || a < 1<<53 && b <= 1e15 {
		return float64(a) / float64(b) // both are exact
	}
	// The integer quotient has 62 or 63 bits. Its last stands for any remainder, so that it rounds as the true one does.
	up, down := bits.LeadingZeros64(a), bits.LeadingZeros64(b)
	q, remainder := bits.Div64(a<<up>>2, a<<up<<62, b<<down)
	if remainder != 0 {
		q |= 1
	}
	const exponentBias, fractionBits = 1023, 52
	return float64(int64(q)) * math.Float64frombits(uint64(exponentBias+down-up-62)<<fractionBits)
}

// Float parses a decimal number with an optional exponent, or an infinity. It refuses NaN.
func Float(text []byte) (float64, bool) {
	digits, sign := text, 1.0
	if len(text) > 0 && text[0] == '-' {
		digits, sign = text[1:], -1
	}
	if v, ok := plainFloat(digits); ok {
		return sign * v, true
	}
	if bytes.IndexByte(text, '_') >= 0 || bytes.IndexByte(text, 'x') >= 0 || bytes.IndexByte(text, 'X') >= 0 {
		return 0, false // Go's own spellings
	}
	v, err := strconv.ParseFloat(string(text), 64)
	return v, err == nil && !math.IsNaN(v)
}

// Bool parses true and false in any letter case.
func Bool(text []byte) (value, ok bool) {
	value = bytes.EqualFold(text, []byte("true"))
	return value, value || bytes.EqualFold(text, []byte("false"))
}

// Missing reports whether text is one of the words that programs write for a missing number.
func Missing(text []byte) bool {
	switch string(text) {
	case "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None":
		return true
	}
	return false
}

// Decimal is the mark before a number's fraction. The other mark then groups thousands.
type Decimal byte

// With EitherMark each number must tell by itself, as 0,5 and 1.234,5 do and 1.234 does not.
const (
	Point      Decimal = '.'
	Comma      Decimal = ','
	EitherMark Decimal = 0
)

// MarkOf returns the decimal mark that text proves, or EitherMark.
func MarkOf(text []byte) Decimal {
	_, errPoint := Point.Number(text)
	_, errComma := Comma.Number(text)
	switch {
	case errPoint == nil && errComma != nil:
		return Point
	case errPoint != nil && errComma == nil:
		return Comma
	}
	return EitherMark
}

// plain respells a number without spaces, thousands marks or a decimal comma.
func (d Decimal) plain(text []byte) ([]byte, error) {
	text = bytes.TrimSpace(text)
	if d == EitherMark {
		d = MarkOf(text)
		if d == EitherMark && bytes.ContainsAny(text, ".,") {
			if _, err := Point.Number(text); err == nil {
				return nil, ErrAmbiguousNumber
			}
		}
	}
	thousands := []string{",", " ", "\u00a0", "\u202f", "'"}
	if d == Comma {
		thousands[0] = "."
	} else {
		d = Point
	}
	whole, fraction, hasFraction := bytes.Cut(text, []byte{byte(d)})
	for _, mark := range thousands {
		if bytes.Contains(whole, []byte(mark)) {
			groups := bytes.Split(whole, []byte(mark))
			if !groupsThousands(groups) {
				return nil, errNotNumber
			}
			whole = bytes.Join(groups, nil)
		}
	}
	if hasFraction {
		return append(append(whole[:len(whole):len(whole)], '.'), fraction...), nil
	}
	return whole, nil
}

func groupsThousands(groups [][]byte) bool {
	for i, group := range groups {
		if i == 0 {
			group = bytes.TrimPrefix(group, []byte{'-'})
		}
		if _, n := LeadingDigits(group); n != len(group) || n == 0 || n > 3 || i > 0 && n < 3 || i == 0 && group[0] == '0' {
			return false
		}
	}
	return true
}

// Number parses a number, which may have thousands marks.
func (d Decimal) Number(text []byte) (float64, error) {
	if d == Point {
		if v, ok := Float(text); ok {
			return v, nil
		}
	}
	text, err := d.plain(text)
	if err != nil {
		return 0, err
	}
	if v, ok := Float(text); ok {
		return v, nil
	}
	return 0, errNotNumber
}

// Whole parses a whole number, also where it is spelled 512.0, 5.12e2 or 1,024.
func (d Decimal) Whole(text []byte) (int64, error) {
	if v, ok := Int(text); ok {
		return v, nil
	}
	v, err := d.fixed(text)
	if err == nil && !v.integral {
		err = errNotWhole
	}
	return v.whole, err
}

// fixedPoint keeps nine decimals of numbers that a float64 would round, such as epoch times.
type fixedPoint struct {
	whole, billionths int64 // of the same sign
	integral          bool
}

func (d Decimal) fixed(text []byte) (fixedPoint, error) {
	if v, ok := parseFixed(text, d); ok {
		return v, nil
	}
	text, err := d.plain(text)
	if err != nil {
		return fixedPoint{}, err
	}
	if v, ok := parseFixed(text, Point); ok {
		return v, nil
	}
	float, ok := Float(text)
	if !ok {
		return fixedPoint{}, errNotNumber
	}
	if v, ok := parseFixed(strconv.AppendFloat(nil, float, 'f', -1, 64), Point); ok {
		return v, nil
	}
	return fixedPoint{}, errTooLarge
}

func parseFixed(text []byte, mark Decimal) (v fixedPoint, ok bool) {
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	whole, n := LeadingDigits(text)
	if n == 0 || n > 19 || whole > math.MaxInt64 {
		return v, false
	}
	v = fixedPoint{whole: sign * int64(whole), integral: true}
	if n == len(text) {
		return v, true
	}
	fraction := text[n+1:]
	billionths, places := parseFraction(fraction)
	v.billionths, v.integral = sign*billionths, billionths == 0 && len(bytes.TrimRight(fraction, "0")) == 0
	return v, mark != EitherMark && text[n] == byte(mark) && places == len(fraction)
}

// parseFraction reads the digits after a decimal mark, rounded to nine, and returns how many there are.
func parseFraction(text []byte) (billionths int64, places int) {
	if len(text) >= 8 {
		digits := binary.LittleEndian.Uint64(text) ^ zeros
		places = bits.TrailingZeros64(nonDigits(digits)) / 8
		if places < 8 {
			return 10 * valueOf(digits&(1<<(8*places)-1)), places
		}
	}
	v, places := LeadingDigits(text)
	if places <= 9 {
		return int64(v * powersOfTen[9-places]), places
	}
	v, _ = LeadingDigits(text[:10])
	return int64(v+5) / 10, places
}
