package cell

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

func TestWhole(t *testing.T) {
	for _, c := range []struct {
		mark Decimal
		text string
		want int64
		err  error
	}{
		{Point, "512.0", 512, nil},
		{Point, "5.12e2", 512, nil},
		{Point, " +7 ", 7, nil},
		{Point, "1,234,567", 1234567, nil},
		{Point, "-9223372036854775808", math.MinInt64, nil},
		{Comma, "1.234,0", 1234, nil},
		{Comma, "1\u00a0234", 1234, nil},
		{EitherMark, "512,0", 512, nil},
		{EitherMark, "1.234.567", 1234567, nil},
		{EitherMark, "1.000", 0, ErrAmbiguousNumber},
		{Point, "512.0000000001", 0, errNotWhole},
		{Point, "12,34", 0, errNotNumber},
		{Comma, "0.500", 0, errNotNumber},
		{Point, "0x10", 0, errNotNumber},
		{Point, "NaN", 0, errNotNumber},
		{Point, "9223372036854775808", 0, errTooLarge},
	} {
		if got, err := c.mark.Whole([]byte(c.text)); !errors.Is(err, c.err) || err == nil && got != c.want {
			t.Errorf("%q with the mark %q gave %d, %v; want %d, %v", c.text, c.mark, got, err, c.want, c.err)
		}
	}
}

// checkNumbers compares the fast parsers with the standard library's.
func checkNumbers(t rapid.TB, text string) {
	wantInt, errInt := strconv.ParseInt(text, 10, 64)
	if got, ok := Int([]byte(text)); ok && (errInt != nil || got != wantInt) || !ok && strconv.FormatInt(wantInt, 10) == text {
		t.Fatalf("Int(%q) = %d, %t", text, got, ok)
	}
	digits := len(text) > 0 && len(text) <= 8 && strings.Trim(text, "0123456789") == "" && (text[0] != '0' || text == "0")
	got := make([]int64, 1)
	if ok := ShortCounts(got, []byte("9"+text+"99999999"), []source.Span{{Start: 1, End: int32(1 + len(text))}}) == 1; ok != digits || ok && got[0] != wantInt {
		t.Fatalf("ShortCounts(%q) = %d, %t", text, got, ok)
	}
	wantFloat, errFloat := strconv.ParseFloat(text, 64)
	if got, ok := Float([]byte(text)); ok && (errFloat != nil || got != wantFloat) || !ok && errFloat == nil && !strings.ContainsAny(text, "_xXnN") {
		t.Fatalf("Float(%q) = %v, %t", text, got, ok)
	}
}

func TestNumbersAgreeWithTheLibrary(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		checkNumbers(t, rapid.StringMatching(`-?[0-9]{0,20}(\.[0-9]{0,16})?(e-?[0-9]|[/:é])?`).Draw(t, "text"))
	})
}

func TestLongFractionsRoundAsTheLibraryDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		checkNumbers(t, strconv.FormatFloat(r.NormFloat64()*math.Pow10(r.IntN(18)-3), 'f', r.IntN(22)-1, 64))
		checkNumbers(t, strconv.FormatInt(1<<52+r.Int64N(1<<52), 10)+[]string{".5", ".501", ".499"}[r.IntN(3)]) // at and beside a tie
	}
}

func TestListsAgreeWithTheLibrary(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.Int64()).Draw(t, "list")
		text, _ := json.MarshalIndent(append([]int64{}, want...), "", " ")
		if got, ok := AppendInts(nil, text); !ok || !slices.Equal(got, want) {
			t.Fatalf("%s gave %v, %t", text, got, ok)
		}
	})
	for _, text := range []string{"[1,]", "[1 2]", "[1]]", "[-]", "[1.5]", "[99999999999999999999]"} {
		if got, ok := AppendInts(nil, []byte(text)); ok {
			t.Errorf("%s gave %v", text, got)
		}
	}
	if got, err := AppendIDs(nil, []byte(`["1", 2.0 18446744073709551615]`)); err != nil || !slices.Equal(got, []int64{1, 2, -1}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTimeSpellings(t *testing.T) {
	want := time.Date(2024, 5, 13, 14, 5, 6, 250e6, time.UTC).UnixNano()
	for _, text := range []string{
		"2024-05-13 14:05:06.2500000", "2024-05-13T14:05:06.25Z", "2024-05-13 19:35:06,25+05:30", "2024-05-13 10:05:06.25-0400",
		"2024-05-13 16:05:06.25+02", "2024-05-13 14:05:06.25 +0000 UTC", "2024/05/13 14:05:06.25 UTC", "13.05.2024 14:05:06.25",
		"13/05/2024 14:05:06.25", "5/13/24 2:05:06.25 PM", "13 May 2024 14:05:06.25", "May 13, 2024, 2:05:06.25 pm", "Mon, 13 May 2024 14:05:06.25 GMT",
		"1715609106.25", "1715609106250", "1715609106250000", "1715609106250000000", "1.71560910625e9",
	} {
		clock := Clock{Decimal: Point}
		for range 2 { // the second time, the date is remembered
			if got, err := clock.Parse([]byte(text)); err != nil || got != want {
				t.Errorf("%q gave %v, %v", text, time.Unix(0, got).UTC(), err)
			}
		}
	}
	for text, want := range map[string]error{
		"01/02/2024 10:00": ErrAmbiguousDate, "1500": ErrAmbiguousUnit, "2024-02-30 10:00": errNotTime, "2024-05-13 24:00": errNotTime,
		"15:46.7": errNotTime, "2024-05-13 10:00 CEST": errZone, "2024-05-13 10:00:7": errNotTime, "NaN": errNotTime, "9999-01-01": errNotTime,
	} {
		if _, err := (&Clock{Decimal: Point}).Parse([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%q gave the error %v, want %v", text, err, want)
		}
	}
}

func TestTimesAgreeWithTheLibrary(t *testing.T) {
	clock := Clock{Decimal: Point}
	sharedtest.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 60*rapid.IntRange(-12*60, 14*60).Draw(t, "offset"))
		want := time.Unix(0, rapid.Int64Range(-4e18, 4e18).Draw(t, "time")).In(zone)
		if got, err := clock.Parse([]byte(want.Format(time.RFC3339Nano))); err != nil || got != want.UnixNano() {
			t.Fatalf("%v gave %d, %v", want, got, err)
		}
	})
}

func TestSameDayAgreesWithParse(t *testing.T) {
	taken := 0
	sharedtest.Check(t, func(t *rapid.T) {
		zones := []string{"", "Z", "+00:00", "-05:30", " UTC", " PM", " +0000 UTC"}
		date, zone := rapid.SampledFrom([]string{"2024-05-13 ", "2024-5-3T", "13 May 2024 "}).Draw(t, "date"), rapid.SampledFrom(zones).Draw(t, "zone")
		quote := rapid.SampledFrom([]string{"", `"`}).Draw(t, "quote")
		clock := Clock{Decimal: Point}
		if _, err := clock.Parse([]byte(date + "01:02:03" + zone)); err != nil {
			t.Fatal(err)
		}
		for range 20 {
			value := date + rapid.StringMatching(`[0-2][0-9]:[0-6][0-9]:[0-6][0-9](\.[0-9]{0,11})?`).Draw(t, "clock") + zone
			if rapid.Bool().Draw(t, "changed") {
				at := rapid.IntRange(0, len(value)-1).Draw(t, "at")
				value = value[:at] + rapid.StringMatching(`[0-9:.,Z ]?`).Draw(t, "change") + value[at+1:]
			}
			text, got := []byte(quote+value+quote+strings.Repeat("7", 64)), make([]int64, 1)
			if clock.SameDay(got, text, []source.Span{{End: int32(len(text) - 64)}}, quote != "") == 0 {
				continue
			}
			taken++
			if want, err := (&Clock{Decimal: Point}).Parse([]byte(value)); err != nil || got[0] != want {
				t.Fatalf("%q gave %d, want %d, %v", value, got[0], want, err)
			}
		}
	})
	if taken == 0 {
		t.Error("it took no time at all")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2024-05-13T14:05:06.25+05:30", "5/13/24 2:05 PM", "1.234,5", "-12.5e3", "[1, -2]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkNumbers(t, text)
		_, _ = AppendIDs(nil, []byte(text))
		for _, mark := range []Decimal{Point, Comma, EitherMark} {
			clock := Clock{Decimal: mark, Unit: time.Millisecond}
			got, err := clock.Parse([]byte(text))
			if again, errAgain := clock.Parse([]byte(text)); (err == nil) != (errAgain == nil) || again != got {
				t.Fatalf("%q gave %d, %v, and then %d, %v", text, got, err, again, errAgain)
			}
			if want, errWant := time.Parse(time.RFC3339Nano, text); err == nil && errWant == nil && want.Sub(time.Unix(0, got)).Abs() > 1 {
				t.Fatalf("%q gave %v", text, time.Unix(0, got))
			}
		}
	})
}
