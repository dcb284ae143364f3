package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var updateGolden = flag.Bool("update", false, "rewrite the golden reports")

// fixedTimes has what precedes each time in a report, and the value that the golden files have there.
var fixedTimes = map[string]string{
	`"started": "`:                              "2030-01-02T03:04:05",
	`"seconds": `:                               "0",
	`<testsuite .* time="`:                      "0",
	`<testsuite .* timestamp="`:                 "2030-01-02T03:04:05",
	`<testcase .* time="`:                       "0.000",
	`installer_duration_seconds{.*} `:           "0",
	`installer_last_run_timestamp_seconds{.*} `: "1.893553445e+09",
}

func TestGoldenReports(t *testing.T) {
	t.Chdir("../../testdata")
	out := t.TempDir()
	var stdout, stderr strings.Builder
	status := newApp(strings.NewReader(""), &stdout, &stderr).execute(t.Context(), []string{
		"run", "playbooks/site.yaml", "-i", "inventories/hosts.yaml", "--forks", "1",
		"--report", out + "/run.json", "--junit", out + "/run.xml", "--metrics", out + "/run.prom",
	})
	if status != 2 {
		t.Fatalf("exit status %d\n%s%s", status, &stdout, &stderr)
	}
	for name, got := range map[string]string{
		"run.stdout": regexp.MustCompile(`(?m) +$`).ReplaceAllString(stdout.String(), ""),
		"run.json":   contentOf(t, out+"/run.json"),
		"run.xml":    contentOf(t, out+"/run.xml"),
		"run.prom":   contentOf(t, out+"/run.prom"),
	} {
		for before, fixed := range fixedTimes {
			got = regexp.MustCompile(`(`+before+`)[-+.:0-9eT]+`).ReplaceAllString(got, "${1}"+fixed)
		}
		golden := filepath.Join("reports", name)
		if *updateGolden {
			if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(contentOf(t, golden), got); diff != "" {
			t.Errorf("%s:\n%s", golden, diff)
		}
	}
}
