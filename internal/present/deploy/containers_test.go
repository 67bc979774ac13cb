package deploy_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/present/deploy"
)

// Compose and Kubernetes both read $$ as $, and Compose prints it so too.
var awkwardWithDollarsDoubled = strings.ReplaceAll(awkward, "$", "$$")

func TestComposeAcceptsEveryFleet(t *testing.T) {
	compose, err := exec.LookPath("docker-compose")
	if err != nil {
		t.Skip("needs docker-compose")
	}
	for _, settings := range fleets() {
		file := write(t, settings, deploy.Compose, deploy.Options{Checkpoint: awkward})
		cmd := exec.CommandContext(t.Context(), compose, "--file", "-", "--profile", "*", "config", "--format", "json")
		var complaints strings.Builder
		cmd.Dir, cmd.Stdin, cmd.Stderr = t.TempDir(), strings.NewReader(file.Text), &complaints
		cmd.Env = []string{"HOME=" + cmd.Dir}
		for i := range 12 {
			cmd.Env = append(cmd.Env, fmt.Sprintf("HOST%d=127.0.1.%d", i, i))
		}
		out, err := cmd.Output()
		if err != nil || complaints.Len() > 0 {
			t.Fatalf("%s: %v: %s\n%s", settings, err, &complaints, file.Text)
		}
		var project struct{ Services map[string]object }
		check(t, json.Unmarshal(out, &project))
		gpus := 0
		for name, service := range project.Services {
			if name == "router" {
				continue
			}
			ids, _ := at(service, "deploy resources reservations devices device_ids").([]any)
			amd, _ := at(service, "environment HIP_VISIBLE_DEVICES").(string)
			gpus += len(ids) + len(strings.FieldsFunc(amd, func(r rune) bool { return r == ',' }))
			if !slices.Contains(service["command"].([]any), any(awkwardWithDollarsDoubled)) {
				t.Errorf("%s: the checkpoint is not one argument in %q", settings, service["command"])
			}
		}
		if want := config(t, settings).Get("gpus"); gpus != int(want.Int) {
			t.Errorf("%s: %d GPUs, want %v", settings, gpus, want)
		}
	}
}

func manifests(t *testing.T, settings string) []object {
	return documents(t, write(t, settings, deploy.Kubernetes, deploy.Options{
		Name: "no", Checkpoint: awkward, NodeSelector: map[string]string{"example.com/gpu": "true"},
	}).Text)
}

// podsOf gives each pod template of a manifest, with the number of its pods.
func podsOf(manifest object) (templates []any, counts []int) {
	replicas, _ := at(manifest, "spec replicas").(int)
	if group := at(manifest, "spec leaderWorkerTemplate"); group != nil {
		return []any{at(group, "leaderTemplate"), at(group, "workerTemplate")}, []int{replicas, replicas * (at(group, "size").(int) - 1)}
	}
	if template := at(manifest, "spec template"); template != nil {
		return []any{template}, []int{replicas}
	}
	return nil, nil
}

func TestManifestsAskForThePaidGPUsAndServeThem(t *testing.T) {
	for _, settings := range fleets() {
		row, gpus := config(t, settings), 0
		var labels, selected []any
		for _, manifest := range manifests(t, settings) {
			if manifest["apiVersion"] == "v1" && manifest["kind"] == "Service" {
				selected = append(selected, at(manifest, "spec selector app"))
			}
			workers, _ := at(manifest, "spec services").(object)
			for _, worker := range workers {
				var each int
				_, _ = fmt.Sscan(fmt.Sprint(at(worker, "resources limits gpu")), &each) // The frontend has none.
				gpus += each * at(worker, "replicas").(int)
			}
			templates, counts := podsOf(manifest)
			for i, template := range templates {
				labels = append(labels, at(template, "metadata labels app"))
				limits, _ := at(template, "spec containers resources limits").(object)
				for _, each := range limits {
					gpus += counts[i] * each.(int)
					if args := at(template, "spec containers args").([]any); !slices.Contains(args, any(awkwardWithDollarsDoubled)) {
						t.Errorf("%s: the checkpoint is not one argument in %q", settings, args)
					}
				}
			}
		}
		if want := row.Get("gpus"); !row.Get("autoscale").Valid && gpus != int(want.Int) {
			t.Errorf("%s: %d GPUs, want %v", settings, gpus, want)
		}
		for _, label := range selected {
			if !slices.Contains(labels, label) {
				t.Errorf("%s: a Service selects %v, and the pods are %v", settings, label, labels)
			}
		}
	}
}

func TestScalersFollowTheConfig(t *testing.T) {
	const annotation = "spec template metadata annotations autoscaling.knative.dev/"
	for settings, wanted := range map[string]map[string]string{
		sglang + onWaiting + `, "spare_replicas": 1`: {
			"spec minReplicaCount": "3", "spec maxReplicaCount": "7", "spec scaleTargetRef name": "no-replica",
			"spec triggers metadata query": `sum(sglang:num_queue_reqs{namespace="default",pod=~"no-replica-.*"}) + 1 * 5`, "metadata namespace": "default",
			"spec triggers metadata threshold": "5",
		},
		knative: {annotation + "target": "40", annotation + "min-scale": "0", annotation + "max-scale": "6"},
		daily:   {"spec triggers metadata start": "0 0 * * *", "spec triggers metadata end": "30 8 * * *", "spec triggers metadata desiredReplicas": "2"},
	} {
		all := manifests(t, settings)
		for keys, want := range wanted {
			if got := fmt.Sprint(at(all[len(all)-1], keys)); got != want {
				t.Errorf("%s: %s is %s, want %s", settings, keys, got, want)
			}
		}
	}
}

// apiServer returns a function that has the server of .ci/kubernetes.sh check a manifest, and gives its objection.
func apiServer(t *testing.T) func(manifest object) string {
	dir := os.Getenv("STUDYRUNNER_KUBERNETES")
	if dir == "" {
		t.Skip("needs STUDYRUNNER_KUBERNETES, the folder of .ci/kubernetes.sh")
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		return strings.TrimSpace(string(text))
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read("apiserver.crt")))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return func(manifest object) string {
		group := "/apis/"
		if manifest["apiVersion"] == "v1" {
			group = "/api/"
		}
		url := fmt.Sprintf("%s%s%s/namespaces/default/%ss?dryRun=All&fieldValidation=Strict", read("url"), group, manifest["apiVersion"], strings.ToLower(manifest["kind"].(string)))
		body, err := json.Marshal(manifest)
		check(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
		check(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + read("token")}, "Content-Type": {"application/json"}}
		response, err := client.Do(request)
		check(t, err)
		defer response.Body.Close()
		if response.StatusCode == http.StatusCreated {
			return response.Header.Get("Warning")
		}
		objection, err := io.ReadAll(response.Body)
		check(t, err)
		return response.Status + string(objection)
	}
}

// Of a resource that an add-on defines, the server can check only the pods.
func TestKubernetesAcceptsEveryFleet(t *testing.T) {
	objection := apiServer(t)
	builtIn := []any{"v1", "apps/v1", "policy/v1", "rbac.authorization.k8s.io/v1"}
	for _, settings := range fleets() {
		var checked []object
		for _, manifest := range manifests(t, settings) {
			if slices.Contains(builtIn, manifest["apiVersion"]) {
				checked = append(checked, manifest)
				continue
			}
			templates, _ := podsOf(manifest)
			for _, template := range templates {
				delete(at(template, "spec").(object), "timeoutSeconds") // Knative's own
				checked = append(checked, object{"apiVersion": "v1", "kind": "PodTemplate", "metadata": object{"name": "pod"}, "template": template})
			}
		}
		for _, manifest := range checked {
			if text := objection(manifest); text != "" {
				t.Errorf("%s: %s: %s", settings, manifest["kind"], text)
			}
		}
	}
	misspelt := manifests(t, `"tp": 1`)[1]
	misspelt["spec"].(object)["replica"] = 1
	if objection(misspelt) == "" {
		t.Error("the server accepts a field that does not exist")
	}
}
