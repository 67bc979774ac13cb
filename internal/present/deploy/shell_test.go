//go:build unix

package deploy_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/present/deploy"
)

// recorder stands in for a program. It records its settings, its name, its arguments and the files that they name, a line each.
const recorder = `#!/bin/sh
{
	echo "gpus=${CUDA_VISIBLE_DEVICES:-}${HIP_VISIBLE_DEVICES:-}"
	echo "nixl=${VLLM_NIXL_SIDE_CHANNEL_HOST:-}:${VLLM_NIXL_SIDE_CHANNEL_PORT:-}"
	printf '%s\n' "${0##*/}" "$@"
	for word; do case $word in *.cfg | *.yaml) cat "$word" ;; esac; done
} >"record.$$"
`

// script prepares to run a file, with a stand-in for each of the programs.
func script(t *testing.T, file deploy.File, standIn string, programs ...string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, file.Name), []byte(file.Text), 0o600))
	for _, program := range programs {
		check(t, os.WriteFile(filepath.Join(dir, program), []byte(standIn), 0o700))
	}
	cmd := exec.Command("sh", file.Name)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "TMPDIR=" + dir}
	return cmd
}

// started runs a script as each of its hosts, and returns the records of each, with tabs between their lines.
func started(t *testing.T, file deploy.File) (hosts [][]string) {
	t.Helper()
	count := strings.Count(file.Text, "# This takes ")
	for host := range count {
		cmd := script(t, file, recorder, "vllm", "python3", "trtllm-serve", "haproxy", "vllm-router")
		cmd.Args = append(cmd.Args, strconv.Itoa(host))
		for i := range count {
			cmd.Env = append(cmd.Env, fmt.Sprintf("HOST%d=127.0.1.%d", i, i))
		}
		if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 {
			t.Fatalf("%v: %s\n%s", err, out, file.Text)
		}
		paths, _ := filepath.Glob(filepath.Join(cmd.Dir, "record.*"))
		var records []string
		for _, path := range paths {
			record, err := os.ReadFile(path)
			check(t, err)
			records = append(records, strings.ReplaceAll(string(record), "\n", "\t"))
		}
		hosts = append(hosts, records)
	}
	return hosts
}

func TestScriptUsesEachPaidGPUOnceAndRoutesToEachReplica(t *testing.T) {
	gpusOf, addressOf := regexp.MustCompile(`^gpus=([\d,]+)`), regexp.MustCompile(`--host\t(.*?)\t--port\t(\d+)`)
	for _, settings := range fleets() {
		gpus, router := 0, ""
		var leaders []string
		for _, records := range started(t, write(t, settings, deploy.Shell, deploy.Options{Checkpoint: awkward})) {
			var taken []string
			for _, record := range records {
				own := gpusOf.FindStringSubmatch(record)
				if own == nil {
					router = record
					continue
				}
				taken = append(taken, strings.Split(own[1], ",")...)
				if !strings.Contains(record, "\t"+awkward+"\t") {
					t.Errorf("%s: the checkpoint is not one argument in %s", settings, record)
				}
				if address := addressOf.FindStringSubmatch(record); !strings.Contains(record, "--node-rank\t1") {
					leaders = append(leaders, address[1]+":"+address[2])
				}
			}
			slices.Sort(taken)
			gpus += len(slices.Compact(taken))
		}
		row := config(t, settings)
		slices.Sort(leaders)
		if replicas := len(slices.Compact(leaders)); gpus != int(row.Get("gpus").Int) || replicas != int(row.Get("servers").Int) {
			t.Errorf("%s: %d replicas on %d GPUs, want %v on %v", settings, replicas, gpus, row.Get("servers"), row.Get("gpus"))
		}
		for _, leader := range leaders {
			if len(leaders) > 1 && !strings.Contains(router, leader) {
				t.Errorf("%s: %s is unknown to the router %s", settings, leader, router)
			}
		}
	}
}

func TestScriptJoinsPoolsAndHosts(t *testing.T) {
	for settings, wanted := range map[string][]string{
		`"tp": 2`: {`^gpus=0,1 .* vllm serve meta-llama/Llama-3.1-8B-Instruct --tensor-parallel-size 2 .*--host 127.0.0.1 --port 8000 $`},
		split: {
			`^gpus=1 nixl=127.0.0.1:5601 .*"kv_role":"kv_producer".* --port 8020`,
			`^gpus=4,5 nixl=127.0.0.1:5604 .*--tensor-parallel-size 2 .*"kv_role":"kv_consumer".* --port 8040`,
			`vllm-router --host 127.0.0.1 --port 8000 .*--policy round_robin --vllm-pd-disaggregation .*--prefill http://127.0.0.1:8020 .*--decode http://127.0.0.1:8040`,
		},
		split + `, "kv_offload_gib": 1`: {`"MultiConnector".*"NixlConnector".*"OffloadingConnector".*"cpu_bytes_to_use":1073741824`},
		sglang + split:                  {`--port 8020 .*--disaggregation-bootstrap-port 8999`, `--pd-disaggregation .*--prefill http://127.0.0.1:8020 8999`},
		trtllm + split:                  {`trtllm-serve serve .*"cache_transceiver_config":{"backend":"NIXL"}`, `disaggregated .*generation_servers: .*127.0.0.1:8030`},
		twoNodes:                        {`--host 127.0.1.3 .*--nnodes 2 --node-rank 1 --master-addr 127.0.1.2 --headless`, `--node-rank 0 --master-addr 127.0.1.2 $`},
		sglang + twoNodes:               {`--tp-size 16 .*--nnodes 2 --node-rank 1 .*--dist-init-addr 127.0.1.2:20000`},
		// Two hosts of six would part a rank's GPUs.
		`"model": "qwen3-30b-a3b", "tp": 4, "dp": 3, "expert_parallel": true`: {`^gpus=0,1,2,3 .*--nnodes 3 --node-rank 2`},
	} {
		records := strings.Join(slices.Concat(started(t, write(t, settings, deploy.Shell, deploy.Options{}))...), "\n")
		for _, pattern := range wanted {
			if !regexp.MustCompile("(?m)" + pattern).MatchString(strings.ReplaceAll(records, "\t", " ")) {
				t.Errorf("%s starts nothing like %s:\n%s", settings, pattern, records)
			}
		}
	}
}

func TestScriptReportsAServerThatFails(t *testing.T) {
	cmd := script(t, write(t, `"tp": 1`, deploy.Shell, deploy.Options{}), "#!/bin/sh\nexit 7\n", "vllm")
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("got %v, want exit status 7", err)
	}
}

// threeReplicas holds the ports of three replicas, each of which answers with its number and then keeps a request to /hold open.
func threeReplicas(t *testing.T) (port int) {
	for range 50 {
		front, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		port = front.Addr().(*net.TCPAddr).Port
		check(t, front.Close())
		served := 0
		for ; served < 3; served++ {
			listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port+10*(served+1)))
			if err != nil {
				break
			}
			number := served
			server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprintln(w, number)
				if r.URL.Path == "/hold" {
					w.(http.Flusher).Flush()
					<-r.Context().Done()
				}
			})}}
			server.Start()
			t.Cleanup(server.Close)
		}
		if served == 3 {
			return port
		}
	}
	t.Fatal("no free ports")
	return 0
}

func needHAProxy(t *testing.T) {
	if _, err := exec.LookPath("haproxy"); err != nil {
		t.Skip("needs haproxy")
	}
}

// routed starts a script with the real HAProxy. It returns a function that sends a request and gives the replica that took it.
func routed(t *testing.T, router string) func(path, session string) string {
	needHAProxy(t)
	port := threeReplicas(t)
	cmd := script(t, write(t, `"replicas": 3, "router": "`+router+`"`, deploy.Shell, deploy.Options{Port: port}), "#!/bin/sh\nexec sleep 60\n", "vllm")
	cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+os.Getenv("LD_LIBRARY_PATH"))
	check(t, cmd.Start())
	address := fmt.Sprintf("127.0.0.1:%d", port)
	listens := func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	}
	t.Cleanup(func() {
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait() // It reports the signal.
		if listens() {
			t.Error("the router outlived the script")
		}
	})
	for deadline := time.Now().Add(20 * time.Second); !listens() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	return func(path, session string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+path, nil)
		check(t, err)
		if session != "" {
			request.Header.Set("X-Session-ID", session)
		}
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		t.Cleanup(func() { response.Body.Close() })
		replica, err := bufio.NewReader(response.Body).ReadString('\n')
		check(t, err)
		return strings.TrimSpace(replica)
	}
}

func TestHAProxyAcceptsItsSettingsInKubernetes(t *testing.T) {
	needHAProxy(t)
	for _, manifest := range manifests(t, `"replicas": 3, "router": "session_affine"`) {
		if manifest["kind"] != "ConfigMap" {
			continue
		}
		path := filepath.Join(t.TempDir(), "router.cfg")
		check(t, os.WriteFile(path, []byte(at(manifest, "data router.cfg").(string)), 0o600))
		cmd := exec.CommandContext(t.Context(), "haproxy", "-c", "-f", path) // It only reads the file.
		cmd.Env = append(os.Environ(), "POD_NAMESPACE=default")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
		return
	}
	t.Error("there is no ConfigMap")
}

func TestHAProxyTakesReplicasInTurn(t *testing.T) {
	send := routed(t, "round_robin")
	order := []string{send("/hold", "")}
	for range 5 {
		order = append(order, send("/", ""))
	}
	if turns := strings.Repeat("012", 3); !strings.Contains(turns, strings.Join(order, "")) {
		t.Errorf("the order is %s", order)
	}
}

func TestHAProxyPicksTheLeastLoadedReplica(t *testing.T) {
	send := routed(t, "least_loaded")
	busy := send("/hold", "") + send("/hold", "")
	// The last reply has been read, but HAProxy may yet count it, so one request in a tie is allowed for.
	idle := 0
	for range 6 {
		if !strings.Contains(busy, send("/", "")) {
			idle++
		}
	}
	if busy[0] == busy[1] || idle < 5 {
		t.Errorf("with replicas %s busy, the other took %d of 6 requests", busy, idle)
	}
}

func TestHAProxyKeepsASessionOnItsReplica(t *testing.T) {
	send := routed(t, "session_affine")
	home := send("/hold", "a, b")
	for range 3 {
		if replica := send("/hold", "a, b"); replica != home {
			t.Errorf("the session moved from replica %s to %s", home, replica)
		}
	}
	if other := send("/hold", "c, b"); other == home {
		t.Errorf("a new session went to the busy replica %s", home)
	}
}
