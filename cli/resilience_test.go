//go:build unix

package cli

import (
	"bufio"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
)

const smallStudy = `version: 1
params: {requests: 300, most: 4}
stages:
  trace: {kind: generate, rate: 20, requests: "${requests}"}
  faster: {kind: rescale, input: trace, matrix: {speedup: [1, 2]}, speedup: "${speedup}"}
  fleets: {kind: configs, grid: {model: [llama-3.1-8b], gpu: [h100], replicas: {from: 1, to: "${most}"}}}
  runs: {kind: simulate, input: faster, configs: fleets, slo: {request: ttft_ms < 5000}}
  all: {kind: concat, inputs: [runs]}
  best: {kind: select, input: all, minimize: cost_per_hour, per: [speedup]}
`

// project is a folder with study.yaml, in which tests run the real command.
type project struct {
	*testing.T
	dir string
}

func newProject(t *testing.T) project {
	p := project{t, t.TempDir()}
	if err := os.WriteFile(filepath.Join(p.dir, "study.yaml"), []byte(smallStudy), 0o666); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p project) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.Context(), program, args...)
	cmd.Dir = p.dir
	return cmd
}

func (p project) try(args ...string) error {
	if output, err := p.command("runner", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("runner %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

func (p project) run(out string, args ...string) {
	p.Helper()
	if err := p.try(append([]string{"run", "study.yaml", "--out", out}, args...)...); err != nil {
		p.Fatal(err)
	}
}

// artefacts returns the content of every file in the study's folder.
func (p project) artefacts(out string) map[string]string {
	p.Helper()
	files, root := map[string]string{}, os.DirFS(filepath.Join(p.dir, out, "study"))
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = fs.ReadFile(root, name)
			files[name] = string(data)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		p.Fatalf("no artefacts in %s: %v", out, err)
	}
	return files
}

func (p project) expectSame(want map[string]string, out string) {
	p.Helper()
	if diff := cmp.Diff(want, p.artefacts(out)); diff != "" {
		p.Fatalf("the artefacts in %s differ:\n%.2000s", out, diff)
	}
}

func TestWorkerCountChangesNoByte(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.run("one", "--jobs", "1")
	p.run("eight", "--jobs", "8")
	p.expectSame(p.artefacts("one"), "eight")
}

// Each kill comes a random time after a random event, so that kills spread over the work, not over start-up.
func TestKilledRunResumesToTheSameBytes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.run("clean")
	want, random := p.artefacts("clean"), rand.New(rand.NewPCG(1, 2))
	for killed, round := 0, 0; killed < 100; round++ {
		if round == 1000 {
			t.Fatalf("only %d runs were killed before they ended", killed)
		}
		out := fmt.Sprint("out", round)
		cmd, events := p.start("run", "study.yaml", "--json", "--out", out)
		for range random.IntN(24) {
			events.Scan()
		}
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		_ = cmd.Process.Kill()
		if cmd.Wait() != nil {
			killed++
		}
		p.run(out)
		p.expectSame(want, out)
	}
}

func (p project) start(args ...string) (*exec.Cmd, *bufio.Scanner) {
	cmd := p.command("runner", args...)
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		p.Fatal(err)
	}
	return cmd, bufio.NewScanner(stdout)
}

func TestInterruptKeepsFinishedWork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	large := []string{"--set", "requests=20000", "--set", "most=1000"}
	cmd, events := p.start(append([]string{"run", "study.yaml", "--json"}, large...)...)
	for events.Scan() && !strings.Contains(events.Text(), `"done":10,`) {
		continue
	}
	_ = cmd.Process.Signal(syscall.SIGINT)
	for events.Scan() {
		continue
	}
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Fatalf("exit code %d", cmd.ProcessState.ExitCode())
	}
	plan, _ := p.command("runner", append([]string{"plan", "study.yaml", "faster"}, large...)...).Output()
	if !strings.Contains(string(plan), "trace") || strings.Contains(strings.Split(string(plan), "\n")[1], "will run") {
		t.Errorf("the finished stages were lost:\n%s", plan)
	}
}

func TestProcessesShareAStoreWithGC(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.run("clean")
	var group errgroup.Group
	for _, args := range [][]string{{"run", "study.yaml", "--force"}, {"run", "study.yaml"}, {"gc", "--keep-days", "0"}} {
		group.Go(func() (err error) {
			for i := 0; i < 6 && err == nil; i++ {
				err = p.try(args...)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	p.expectSame(p.artefacts("clean"), "out")
}

func TestFullDiskLeavesEarlierResultsWhole(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// A real small file system needs root. Anyone can limit a file's size, which fails the same writes.
	out := filepath.Join(p.dir, "out")
	_ = os.Mkdir(out, 0o777)
	script, cause := `ulimit -f 256; exec runner "$@"`, "file too large"
	if exec.Command("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", out).Run() == nil {
		t.Cleanup(func() { _ = exec.Command("umount", out).Run() })
		script, cause = `exec runner "$@"`, "no space left on device"
	}
	p.run("out")
	want := p.artefacts("out")

	cmd := p.command("sh", "-c", script, "sh", "run", "study.yaml", "trace", "--set", "requests=300000")
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exitFailed || !strings.Contains(string(output), cause+"; earlier results are intact") {
		t.Fatalf("exit code %d:\n%s", cmd.ProcessState.ExitCode(), output)
	}
	p.expectSame(want, "out")
	if err := p.try("show", "study.yaml", "best"); err != nil {
		t.Fatal(err)
	}
}

// The store takes the new result, and the disk fills while its copies are made.
func TestFullDiskLeavesNoMixOfTwoResults(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	out := filepath.Join(p.dir, "out")
	_ = os.Mkdir(out, 0o777)
	if exec.Command("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", out).Run() != nil {
		t.Skip("cannot mount a small file system")
	}
	t.Cleanup(func() { _ = exec.Command("umount", out).Run() })
	const study = `version: 1
params: {bytes: 1}
stages:
  both: {kind: exec, command: [sh, -c, 'echo $0 > a; head -c $0 /dev/zero > b; for f in c d e; do ln b $f; done', "${bytes}"]}
`
	if err := os.WriteFile(filepath.Join(p.dir, "study.yaml"), []byte(study), 0o666); err != nil {
		t.Fatal(err)
	}
	p.run("out")
	want := p.artefacts("out")
	if err := p.try("run", "study.yaml", "--set", "bytes=280000"); err == nil || !strings.Contains(err.Error(), "earlier results are intact") {
		t.Fatalf("got %v", err)
	}
	p.expectSame(want, "out")
}

func TestRunOutlivesItsReaderAndUnderNohupItsTerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	cmd := p.command("nohup", "runner", "run", "study.yaml", "--json", "--set", "most=300")
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	bufio.NewScanner(stdout).Scan()
	_ = stdout.Close()
	_ = cmd.Process.Signal(syscall.SIGHUP)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
}
