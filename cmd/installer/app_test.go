package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/installer/installer/internal/report"
)

// None of these gets as far as a host. The one that reaches for the API finds a closed port on loopback.
func TestWhatCannotStartExitsWith1AndWritesTheReport(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("KUBECONFIG", filepath.Join(dir, "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for name, content := range map[string]string{
		"hosts.yaml": "workers: {hosts: {n1: }}\nbastions: {hosts: {b: }}",
		"bad.yaml":   "workers:\n  hosts:\n    n1: {node_ip: x}\n    n2: {node_taints: [x]}",
		"mixed.yaml": "k8s_workers: {hosts: {n1: }}\ndb: {hosts: {b: }}",
		"pre.yaml":   "[{hosts: bastions, tasks: [{ping: }]}]",
		"typo.yaml":  "[{hosts: workers, tasks: [{ping: }]}, {hosts: 'localhost,workers,!nn1', tasks: [{ping: }]}]",
		"closed": "{current-context: a, contexts: [{name: a, context: {cluster: a}}], " +
			"clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}]}",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string][2]string{
		"join":                                    {"usage", "--inventory"},
		"join --no-such-flag":                     {"usage", "no-such-flag"},
		"join -i hosts.yaml --forks 0":            {"usage", "--forks"},
		"join -i hosts.yaml --timeout soon":       {"usage", "--timeout"},
		"join -i hosts.yaml --max-unavailable 0":  {"usage", "--max-unavailable"},
		"join -i hosts.yaml --test-pod some":      {"usage", "changed, all or none"},
		"join -i hosts.yaml --soak -1s":           {"usage", "--soak"},
		"join -i hosts.yaml --junit no/such/file": {"usage", "no/such"},
		"join -i hosts.yaml --limit=":             {"usage", "empty"},
		"join -i hosts.yaml --limit b":            {"usage", "no host matched"},
		"join -i bad.yaml":                        {"inventory-invalid", "bad.yaml:3: node_ip"},
		"approve -i bad.yaml":                     {"inventory-invalid", "bad.yaml:4: node_taints"},
		"join -i hosts.yaml":                      {"usage", "no kubeconfig"},
		"approve":                                 {"usage", "--node"},
		"approve --node a_b":                      {"usage", "a_b"},
		"leave -i hosts.yaml --yes":               {"usage", "--limit"},
		"leave -i hosts.yaml -l n1":               {"usage", "--yes"},
		"leave -i hosts.yaml -y -l workers:!n2":   {"usage", "must match"},
		"join -i hosts.yaml -l workers:!n2":       {"usage", "must match"},
		"approve -i hosts.yaml -l workers:!n2":    {"usage", "must match"},
		"install -i hosts.yaml -l n1,n2":          {"usage", "must match"},
		"status -i hosts.yaml -l workers:!n2":     {"usage", "no kubeconfig"},
		"join -i hosts.yaml --pre pre.yaml":       {"usage", "--pre pre.yaml: no play matches"},
		"join -i hosts.yaml --post pre.yaml":      {"usage", "--post pre.yaml: no play matches"},
		"join -i hosts.yaml --pre typo.yaml":      {"usage", `typo.yaml:1: "nn1" matches no host`},
		"join -i mixed.yaml":                      {"inventory-invalid", "which are workers"},
		"join -i hosts.yaml -e cluster_ca_hsh=x":  {"inventory-invalid", "cluster_ca_hash"},
		"install -i hosts.yaml":                   {"inventory-invalid", "no control-plane host"},

		"status --kubeconfig closed --connect-timeout 200ms": {"api-unreachable", "connection refused"},
	} {
		var stdout, stderr strings.Builder
		_ = os.Remove("report.json")
		words := strings.Fields(args + " -o json --report report.json")
		status := newApp(strings.NewReader(""), &stdout, &stderr).execute(t.Context(), words)
		saved, _ := os.ReadFile("report.json")
		var r report.Report
		if err := json.Unmarshal(saved, &r); err != nil || status != 1 || string(saved) != stdout.String() {
			t.Errorf("%s: exit status %d, %v\n%s%s", args, status, err, &stdout, &stderr)
		} else if r.Error.Code != want[0] || !strings.Contains(r.Error.Message, want[1]) ||
			!strings.Contains(stderr.String(), want[1]) {
			t.Errorf("%s: %+v, want %q", args, r.Error, want)
		}
	}
}
