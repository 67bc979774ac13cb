package replay

import "time"

// sameRead is a gap between chunks that is shorter than any server's step: they were held back and sent together.
const sameRead = 100 * time.Microsecond

// span is when some of a reply's chunks came.
type span struct {
	chunks      int64
	first, last time.Duration
	maxGap      time.Duration
	// together counts the chunks that came with the first, itself included.
	together int64
}

func (s *span) add(now time.Duration) {
	if s.chunks == 0 {
		s.first, s.last = now, now
	}
	if s.together == s.chunks && now-s.last < sameRead {
		s.together++
	}
	s.chunks++
	s.maxGap, s.last = max(s.maxGap, now-s.last), now
}

// arrivals finds when a reply's tokens came. A token may decode to no text: vLLM, TGI and SGLang's
// completions then send an empty chunk, and SGLang's chat sends none until its finish reason. A gateway
// may send empty chunks that are no tokens. Only the final count of tokens tells these apart.
type arrivals struct {
	all      span // every chunk that may be a token
	fromText span // those from the first with text on
	text     span // those with text
	// emptyFinish is when the finish reason came, if that was in a chunk without text; otherwise Never.
	emptyFinish time.Duration
}

func (a *arrivals) add(now time.Duration, hasText, finishes bool) {
	if finishes && !hasText {
		a.emptyFinish = now
		return
	}
	a.all.add(now)
	if hasText {
		a.text.add(now)
	}
	if a.text.chunks > 0 {
		a.fromText.add(now)
	}
}

// of returns the chunks that carried a reply of so many tokens, less an empty one that finished it.
func (a *arrivals) of(tokens int64) span {
	leading := a.all.chunks - a.fromText.chunks
	switch {
	case a.text.chunks >= tokens:
		return a.text
	case a.text.chunks == 0:
		return a.all
	case a.all.chunks > tokens:
		return a.fromText
	case leading == 1 && a.all.chunks+1 < tokens: // chunks hold several tokens, so a lone one may be a mere opening
		return a.fromText
	}
	return a.all
}
