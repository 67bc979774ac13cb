package mask

import (
	"slices"
	"testing"
)

func TestInCommandReadsJSONAndCurl(t *testing.T) {
	const secret = "hunter2-canary"
	for _, args := range [][]string{
		{"client", `{"api_key": "` + secret + `", "n": 1}`},
		{"client", `--body={"model":"m","api_key":"` + secret + `"}`},
		{"sh", "-c", `client "{\"password\":\"` + secret + `\"}"`},
		{"curl", "-u", "bob:" + secret},
		{"sh", "-c", "curl -su 'bob:" + secret + "' localhost"},
	} {
		if got := InCommand(args...); !slices.Equal(got, []string{secret}) {
			t.Errorf("%q gives %q", args, got)
		}
	}
	for _, args := range [][]string{
		{"docker", "run", "-u", "www-data:www-data"},
		{"sh", "-c", "curl -u bob:$THE_PASSWORD localhost"},
		{"client", `{"eos_token": "<|endoftext|>", "max_tokens": 100000000}`},
	} {
		if got := InCommand(args...); got != nil {
			t.Errorf("%q gives %q", args, got)
		}
	}
}
