package report_test

import (
	"bufio"
	"context"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// browser drives one page of a headless Chromium over the DevTools protocol, on pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	loaded   bool
	// complaints has what the page logged, threw or requested.
	complaints []string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		path, err = exec.LookPath("chromium-browser")
	}
	if err != nil || runtime.GOOS == "windows" {
		t.Skip("needs chromium on PATH, and a system that can pass it pipes")
	}
	// Not t.TempDir: the browser's helpers may still write there as it is removed.
	profile, err := os.MkdirTemp("", "report-browser")
	check(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	check(t, err)
	replies, theirReplies, err := os.Pipe()
	check(t, err)
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Minute)
	process := exec.CommandContext(ctx, path, append(args, "about:blank")...)
	process.ExtraFiles = []*os.File{theirCommands, theirReplies}
	check(t, process.Start())
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		commands.Close() // which tells it to exit
		_ = process.Wait()
		stop()
		replies.Close()
		_ = os.RemoveAll(profile)
	})

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	var ids struct{ TargetID, SessionID string }
	b.call(&ids, "Target.createTarget", fields{"url": "about:blank"})
	b.call(&ids, "Target.attachToTarget", fields{"targetId": ids.TargetID, "flatten": true})
	b.session = ids.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(nil, domain+".enable", fields{})
	}
	return b
}

type fields map[string]any

type message struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

func (b *browser) receive() message {
	b.t.Helper()
	data, err := b.replies.ReadBytes(0)
	check(b.t, err)
	var m message
	check(b.t, json.Unmarshal(data[:len(data)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		var sent struct {
			Type    string
			Request struct{ URL string }
		}
		check(b.t, json.Unmarshal(m.Params, &sent))
		if to := sent.Request.URL; !strings.HasPrefix(to, "data:") && (sent.Type != "Document" || !strings.HasPrefix(to, "file:")) {
			b.complaints = append(b.complaints, "a request for "+to)
		}
	case "Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown":
		b.complaints = append(b.complaints, string(m.Params))
	}
	return m
}

func (b *browser) call(result any, method string, params fields) {
	b.t.Helper()
	b.lastID++
	request := fields{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	data, err := json.Marshal(request)
	check(b.t, err)
	_, err = b.commands.Write(append(data, 0))
	check(b.t, err)
	for {
		if m := b.receive(); m.ID == b.lastID && m.Error != nil {
			b.t.Fatalf("%s: %s", method, m.Error)
		} else if m.ID == b.lastID {
			if result != nil {
				check(b.t, json.Unmarshal(m.Result, result))
			}
			return
		}
	}
}

// open shows a page at a width, and waits until its tables are complete.
func (b *browser) open(page []byte, width int) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "report.html")
	check(b.t, os.WriteFile(path, page, 0o600))
	b.call(nil, "Emulation.setDeviceMetricsOverride", fields{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.loaded, b.complaints = false, nil
	b.call(nil, "Page.navigate", fields{"url": (&url.URL{Scheme: "file", Path: path}).String()})
	for !b.loaded {
		b.receive()
	}
	b.eval("window.ready.then(() => true)")
}

// eval returns an expression's value as JSON.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	b.call(&reply, "Runtime.evaluate", fields{"expression": expression, "returnByValue": true, "awaitPromise": true})
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return string(reply.Result.Value)
}

func (b *browser) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %s, want %s", expression, got, want)
	}
}
