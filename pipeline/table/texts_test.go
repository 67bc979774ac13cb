package table

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// someText is mostly short, but also has the lengths at which texts are stored in another way.
func someText(r *rand.Rand) string {
	length := r.IntN(2 * leastKeptBytes)
	if r.IntN(40) == 0 {
		length = []int{wholeBlock - 1, wholeBlock, wholeBlock + 1, 30_000}[r.IntN(4)]
	}
	return strings.Repeat(strconv.Itoa(r.IntN(1000))+"-", length/2+1)[:length]
}

func TestTextsAreThoseOfASlice(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var texts Texts
	var coder Coder
	var want []string
	for range 3000 {
		text := someText(r)
		switch r.IntN(20) {
		case 0:
			coder.Reset(1)
			buffer := append(make([]byte, 0, len(text)+shortBytes), text...)
			coder.CodeBytes(buffer)
			clear(buffer)
			texts.AppendAll(&coder.Dict)
		case 1:
			other := TextsOf(someText(r), text)
			texts.appendSome(&other, []int32{1})
		case 2, 3, 4, 5:
			texts.Append(text)
		default:
			texts.appendCopy(text)
		}
		want = append(want, text)
	}
	if !slices.Equal(texts.Strings(), want) || texts.Bytes() != len(strings.Join(want, "")) {
		t.Fatal("the texts changed")
	}
	column := NewStrings("text", want)
	checkParquetRoundTrip(t, New(column))
	if got := column.MapTexts(func(text string) string { return strings.TrimPrefix(text, "99") }); !slices.EqualFunc(got.Dict.Strings(), want, func(got, text string) bool {
		return got == strings.TrimPrefix(text, "99")
	}) {
		t.Error("mapping gave other texts")
	}
}

func TestCoderStoresRepeatsOnce(t *testing.T) {
	const rows = 100_000
	for _, distinct := range []int{1, 3000, rows} {
		r := rand.New(rand.NewPCG(2, 2))
		var coder Coder
		seen := map[string]bool{}
		for range rows {
			text := "model-" + strconv.Itoa(r.IntN(distinct))
			seen[text] = true
			code := coder.Code(text+" and more", len(text))
			if got := coder.Dict.At(int(code)); got != text {
				t.Fatalf("%q came back as %q", text, got)
			}
		}
		if len(seen) < mostIndexed && coder.Dict.Len() != len(seen) {
			t.Errorf("%d distinct texts took %d entries", len(seen), coder.Dict.Len())
		}
	}
}
