package escape_test

import (
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/escape"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{escape.Line("a\x1b[2J\nb\u202ec\xff"), `a\x1b[2J\nb\u202ec` + "\uFFFD"},
		{escape.Lines("a\r\n\tb"), `a\r` + "\n\tb"},
		{escape.Markdown("ttft_ms_p99"), "ttft_ms_p99"},
		{escape.Markdown("[x](http://h) _a_ <b> @me | #1"), `\[x\](http\://h) \_a\_ &lt;b> \@me \| \#1`},
		{escape.Spreadsheet(" =1+1"), "' =1+1"},
		{escape.Spreadsheet("-1.5"), "-1.5"},
		{escape.Credentials(`at http://u:p'a@s@host/v1?key=k'k and "https://h/@x"`), `at http://host/v1 and "https://h/@x"`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
