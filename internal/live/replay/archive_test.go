package replay_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/studyrunner/studyrunner/internal/live/replay"
)

func measurementsIn(t *testing.T, root string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(root, "*", "*", "*", "*"))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestMeasurementsAreReusedAndNeverReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, trace := t.TempDir(), steady(40, time.Second, 8, 5)
		run := func(delay time.Duration, condition string, certain, force bool) *replay.Assessment {
			r := newRig(t, after(delay))
			r.require(condition)
			r.Archive, r.rules.Certain = openArchive(t, root), certain
			if force {
				r.Archive.StartOver()
			}
			a := r.probe(trace)
			if a.Reused != (len(r.seen()) == 0) {
				t.Errorf("reused is %t after %d requests", a.Reused, len(r.seen()))
			}
			return a
		}
		for i, c := range []struct {
			got    *replay.Assessment
			reused bool
			want   []string
		}{
			{run(200*ms, "ttft_ms < 100", true, false), false, []string{"verdict=fail", "partial=true"}},
			{run(0, "ttft_ms < 90", true, false), true, []string{"verdict=fail"}},
			{run(200*ms, "ttft_ms < 300", true, false), false, []string{"verdict=pass"}}, // the stopped probe cannot tell
			{run(0, "ttft_ms < 100", false, false), true, []string{"verdict=fail", "partial=false", "ttft_ms_p50=200"}},
			{run(50*ms, "ttft_ms < 100", true, true), false, []string{"verdict=pass"}},
			{run(0, "ttft_ms < 100", true, false), true, []string{"ttft_ms_p50=50"}},
		} {
			expect(t, c.got.Row, c.want...)
			if c.got.Reused != c.reused {
				t.Errorf("run %d: reused is %t", i, c.got.Reused)
			}
		}
		if files := measurementsIn(t, root); len(files) != 3 {
			t.Errorf("three measurements left %q", files)
		}
	})
}

func TestNewerAndDamagedMeasurementsAreRefused(t *testing.T) {
	pack := func(text string) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = io.WriteString(w, text)
		_ = w.Close()
		return packed.Bytes()
	}
	whole := pack(`{"version":1,"offered":1,"planned":1}` + "\n" + `{"status":"ok"}` + "\n")
	for want, contents := range map[string][][]byte{
		"has measurement format 3, but this runner reads only up to 2": {pack(`{"offered":"new","version":3}`)},
		"is damaged": {nil, whole[:len(whole)-4], pack(""), pack(`{"version":1,"offered":2,"planned":2}` + "\n{}\n"), pack(`{"offered":1,"planned":1}` + "\n" + `{"status":"odd"}`)},
	} {
		for _, content := range contents {
			path := filepath.Join(t.TempDir(), "m.jsonl.gz")
			if err := os.WriteFile(path, content, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := replay.ReadRecording(path); err == nil || !strings.Contains(err.Error(), path+" "+want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestNamesCannotLeaveTheMeasurementsFolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, root := newRig(t, after(0)), t.TempDir()
		var err error
		r.Archive, err = replay.OpenArchive(root, "..", "a[x=../../b]", replay.Subject{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		r.probe(steady(1, 0, 8, 5))
		if len(measurementsIn(t, root)) != 1 {
			t.Error("the measurement is elsewhere")
		}
	})
}

func TestSecretsThatAServerEchoesAreHidden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, root := newRig(t, func(c *call) {
			user, password, _ := c.request.BasicAuth()
			echo := fmt.Sprint(c.request.Header["Authorization"], c.request.Header["X-Key"], c.request.URL, user, password)
			if c.number%2 == 0 {
				http.Error(c.w, strings.Repeat("x", 280*c.number)+echo, http.StatusInternalServerError)
			} else {
				c.send(0, fmt.Sprintf(`{"error":%q}`, echo))
			}
		}), t.TempDir()
		r.Archive = openArchive(t, root)
		var shown []byte
		for _, key := range []string{"", "sk-canary-1"} {
			r.Close()
			r.Session = replay.Session{Archive: r.Archive, Pacing: r.Pacing, Overlap: true, Logf: r.Logf, Dial: r.Dial, Target: replay.Target{
				URL: "http://canary-user:canary%2F2@server.test?key=canary+3", API: replay.Completions, Key: key, Headers: map[string]string{"X-Key": "canary-4"},
			}}
			a := r.probe(steady(3, ms, 8, 5))
			shown = fmt.Append(shown, a.Row.Record(), a.Warnings, a.Requests("c").Column("error").Dict.Strings())
		}
		for _, path := range measurementsIn(t, root) {
			recording, err := replay.ReadRecording(path)
			shown = fmt.Append(shown, recording, err)
		}
		if text := string(shown); strings.Contains(text, "canary") || strings.Contains(text, "Y2FuYXJ5") || !strings.Contains(text, "[hidden]") {
			t.Error(text)
		}
	})
}
