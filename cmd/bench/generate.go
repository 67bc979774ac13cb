package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// prepare makes the inputs that a text names, unless dir has them, and returns their size.
func (b *bench) prepare(ctx context.Context, dir, text string, size int) (bytes int64, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return 0, err
	}
	for _, in := range inputs() {
		if !strings.Contains(text, " "+in.path) {
			continue
		}
		path := filepath.Join(dir, in.path)
		if _, err := os.Stat(strings.ReplaceAll(path, "*", "0")); err != nil {
			if err := b.create(ctx, dir, in, size); err != nil {
				return 0, errors.Join(err, os.RemoveAll(path))
			}
		}
		if info, err := os.Stat(path); err == nil {
			bytes += info.Size()
		}
	}
	return bytes, nil
}

func (b *bench) create(ctx context.Context, dir string, in input, size int) error {
	path, d := filepath.Join(dir, in.path), newDraw(in.path, size)
	switch {
	case in.stages != "":
		if _, err := b.prepare(ctx, dir, in.stages, size); err != nil {
			return err
		}
		if err := writeStudy(dir, in.stages+"\nfile: {kind: export, input: rows, path: "+in.path+", "+in.options+"}", size); err != nil {
			return err
		}
		_, err := b.run(ctx, dir, runStudy)
		return err
	case strings.Contains(path, "*"):
		for i := range size {
			if err := d.write(strings.ReplaceAll(path, "*", strconv.Itoa(i)), in, 1); err != nil {
				return err
			}
		}
		return nil
	default:
		return d.write(path, in, size)
	}
}

// A draw fills in the fields of templates, which are written <name>.
type draw struct {
	random    *rand.Rand
	words     *rand.Zipf
	row, rows int64
	micros    int64 // the row's arrival: a Poisson process of 33 a second
}

const epochMicros = 1_715_299_200_000_000

func newDraw(name string, rows int) *draw {
	var seed [32]byte
	copy(seed[:], name)
	random := rand.New(rand.NewChaCha8(seed))
	return &draw{random: random, words: rand.NewZipf(random, 1.1, 2, 1_000_000), rows: int64(rows)}
}

func (d *draw) write(path string, in input, rows int) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<16) // it keeps its first error for Flush
	_, _ = w.Write(d.fill(nil, in.head))
	for i := range rows {
		line := w.AvailableBuffer()
		if i > 0 {
			line = append(line, in.between...)
		}
		_, _ = w.Write(append(d.fill(line, in.row), '\n'))
		d.row++
		d.micros += int64(d.random.ExpFloat64() * 30_000)
	}
	_, _ = w.WriteString(in.tail)
	return errors.Join(w.Flush(), file.Close())
}

func (d *draw) fill(out []byte, template string) []byte {
	for {
		before, rest, found := strings.Cut(template, "<")
		out = append(out, before...)
		if !found {
			return out
		}
		var name string
		name, template, _ = strings.Cut(rest, ">")
		out = d.field(out, name)
	}
}

func (d *draw) field(out []byte, name string) []byte {
	whole := func(n int64) []byte { return strconv.AppendInt(out, n, 10) }
	decimal := func(x float64) []byte { return strconv.AppendFloat(out, x, 'f', 6, 64) }
	lognormal := func(mu, sigma float64) []byte { return whole(1 + int64(math.Exp(mu+sigma*d.random.NormFloat64()))) }
	switch name {
	case "n":
		return whole(d.rows)
	case "i":
		return whole(d.row)
	case "next":
		return whole(d.row + 1)
	case "shuffled": // each row number once, as the prime divides no size
		return whole(d.row * 2_147_483_647 % d.rows)
	case "digit":
		return whole(d.random.Int64N(10))
	case "x":
		return decimal(d.random.Float64())
	case "s":
		return decimal(float64(d.micros) / 1e6)
	case "us":
		return whole(d.micros)
	case "ms":
		return whole(d.micros / 1000)
	case "ns":
		return whole((epochMicros + d.micros) * 1000)
	case "date":
		return time.UnixMicro(epochMicros+d.micros).UTC().AppendFormat(out, "2006-01-02 15:04:05.000000-07:00")
	case "in":
		return lognormal(6.6, 1)
	case "out":
		return lognormal(4.8, 1)
	case "chat in": // these two have the medians and means of Azure's conversation trace
		return lognormal(6.93, 0.5)
	case "chat out":
		return lognormal(4.86, 0.99)
	case "word":
		return d.text(out, 1)
	case "phrase":
		return d.text(out, 6)
	case "text":
		return d.text(out, 20+d.random.IntN(300))
	case "tokenizer":
		return append(out, tokenizer()...)
	}
	panic("no field " + name)
}

const consonants, vowels = "bcdfghjklmnprstvwxyz", "aeiou"

// text draws words of one to four syllables from a Zipf distribution, as in prose.
func (d *draw) text(out []byte, words int) []byte {
	for i := range words {
		if i > 0 {
			out = append(out, ' ')
		}
		for rank := int(d.words.Uint64()) + 1; rank > 0; rank /= 100 {
			out = append(out, consonants[rank%20], vowels[rank%100/20])
		}
	}
	return out
}

// tokenizer is a byte-level BPE that joins letters into syllables, and those into pairs.
func tokenizer() []byte {
	const space = "Ġ"
	ids := map[string]int{}
	for _, letter := range space + consonants + vowels {
		ids[string(letter)] = len(ids)
	}
	var merges []string
	join := func(lefts, rights []string) (tokens []string) {
		for _, left := range lefts {
			for _, right := range rights {
				ids[left+right] = len(ids)
				merges, tokens = append(merges, left+" "+right), append(tokens, left+right)
			}
		}
		return tokens
	}
	syllables := join(strings.Split(consonants, ""), strings.Split(vowels, ""))
	join(join([]string{space}, syllables), syllables)
	model, _ := json.Marshal(map[string]any{"type": "BPE", "vocab": ids, "merges": merges}) // strings and ints cannot fail
	return model
}
