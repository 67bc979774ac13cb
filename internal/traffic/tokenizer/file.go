package tokenizer

import (
	"errors"
	"fmt"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
)

// Limits on a tokenizer.json. The largest in common use, Gemma's, has 33 MB.
const (
	MaxFileBytes = 256 << 20
	// maxSteps bounds normalizers and pre-tokenizers, each of which is a pass over the text.
	maxSteps = 16
	// maxGrowth bounds how many times longer the steps may make a text, all together.
	maxGrowth = 16
	// maxAddedTokenBytes bounds the work of matching added tokens at one position.
	maxAddedTokenBytes = 1024
)

// file is the part of tokenizer.json that decides the ids.
type file struct {
	Truncation    *struct{}    `json:"truncation"`
	Padding       *struct{}    `json:"padding"`
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *step        `json:"normalizer"`
	PreTokenizer  *step        `json:"pre_tokenizer"`
	PostProcessor *step        `json:"post_processor"`
	Model         *modelFile   `json:"model"`
}

// A step is a normalizer, a pre-tokenizer or a post-processor. Type says which fields apply.
type step struct {
	Type          string `json:"type"`
	Normalizers   []step `json:"normalizers"`
	PreTokenizers []step `json:"pretokenizers"`
	Processors    []step `json:"processors"`

	Pattern struct {
		String string `json:"String"`
		Regex  string `json:"Regex"`
	} `json:"pattern"`
	Content          string `json:"content"`
	Prepend          string `json:"prepend"`
	Behavior         string `json:"behavior"`
	Invert           bool   `json:"invert"`
	AddPrefixSpace   *bool  `json:"add_prefix_space"`
	UseRegex         *bool  `json:"use_regex"`
	Replacement      string `json:"replacement"`
	PrependScheme    string `json:"prepend_scheme"`
	Split            *bool  `json:"split"`
	IndividualDigits bool   `json:"individual_digits"`

	Single []struct {
		SpecialToken *struct {
			ID string `json:"id"`
		} `json:"SpecialToken"`
	} `json:"single"`
	SpecialTokens map[string]struct {
		IDs []int32 `json:"ids"`
	} `json:"special_tokens"`
}

// flatten lists the steps under s in order, with every Sequence opened.
func (s *step) flatten(steps []*step) []*step {
	if s == nil {
		return steps
	}
	if s.Type != "Sequence" {
		return append(steps, s)
	}
	for _, children := range [][]step{s.Normalizers, s.PreTokenizers, s.Processors} {
		for i := range children {
			steps = children[i].flatten(steps)
		}
	}
	return steps
}

// onByDefault reads a switch that is on unless the file turns it off.
func onByDefault(value *bool) bool { return value == nil || *value }

func unsupported(format string, args ...any) error {
	return fmt.Errorf("unsupported tokenizer feature: "+format, args...)
}

// Parse reads the content of a tokenizer.json.
func Parse(data []byte) (*Tokenizer, error) {
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("the tokenizer is past the limit of %d MiB", MaxFileBytes>>20)
	}
	if err := jsonscan.CheckEntries(data); err != nil {
		return nil, err
	}
	var f file
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, fmt.Errorf("not a HuggingFace tokenizer.json: %w", err)
	}
	switch {
	case f.Model == nil:
		return nil, errors.New(`not a HuggingFace tokenizer.json: it has no "model"`)
	case f.Truncation != nil:
		return nil, unsupported(`truncation, which would falsify lengths; set "truncation" to null`)
	case f.Padding != nil:
		return nil, unsupported(`padding, which would falsify lengths; set "padding" to null`)
	}

	t := new(Tokenizer)
	var err error
	t.model, err = newModel(f.Model)
	if err != nil {
		return nil, err
	}
	normalizers, preTokenizers := f.Normalizer.flatten(nil), f.PreTokenizer.flatten(nil)
	err = checkSteps(append(normalizers, preTokenizers...))
	if err != nil {
		return nil, err
	}
	t.normalizers, err = newNormalizers(normalizers)
	if err != nil {
		return nil, err
	}
	t.splitters, err = newSplitters(preTokenizers, t.model)
	if err != nil {
		return nil, err
	}
	err = t.addTokens(f.AddedTokens)
	if err != nil {
		return nil, err
	}
	err = t.setSpecialTokens(f.PostProcessor.flatten(nil))
	if err != nil {
		return nil, err
	}
	return t, nil
}

// checkSteps refuses a chain of steps that could take unbounded time or memory.
func checkSteps(steps []*step) error {
	if len(steps) > maxSteps {
		return fmt.Errorf("%d normalizers and pre-tokenizers are past the limit of %d", len(steps), maxSteps)
	}
	growth := 1
	for _, s := range steps {
		growth *= max(1, len(s.Content), len(s.Replacement), len(s.Prepend)/3)
		if growth > maxGrowth {
			return fmt.Errorf("the tokenizer's replacements can lengthen a text past the limit of %d times", maxGrowth)
		}
	}
	return nil
}

// setSpecialTokens reads what the post-processors put before and after a text.
func (t *Tokenizer) setSpecialTokens(processors []*step) error {
	templates := 0
	for _, p := range processors {
		if p.Type == "ByteLevel" { // changes offsets only
			continue
		}
		if p.Type != "TemplateProcessing" {
			return unsupported("post-processor %q", p.Type)
		}
		templates++
		if templates > 1 || len(p.Single) > maxSteps {
			return unsupported("more than one TemplateProcessing, or one of over %d parts", maxSteps)
		}
		side, texts := &t.prefix, 0
		for _, part := range p.Single {
			if part.SpecialToken == nil {
				side = &t.suffix
				texts++
				continue
			}
			token, ok := p.SpecialTokens[part.SpecialToken.ID]
			if !ok {
				return fmt.Errorf("the post-processor's template names %q, which is not among its special_tokens", part.SpecialToken.ID)
			}
			*side = append(*side, token.IDs...)
		}
		if texts != 1 {
			return unsupported("a TemplateProcessing that holds the text %d times", texts)
		}
	}
	return nil
}
