//go:build lab

package labtest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/installer/installer/internal/report"
)

// Report runs the installer with -o json, and fails the test unless it exits with wantExit.
func Report(t testing.TB, wantExit int, args ...string) *report.Report {
	t.Helper()
	return Installer(t, append(slices.Clone(args), "-o", "json")...).Report(t, wantExit)
}

// Report parses the output of a run with -o json, and fails the test unless it exited with wantExit.
func (r Result) Report(t testing.TB, wantExit int) *report.Report {
	t.Helper()
	if r.ExitCode != wantExit {
		t.Fatalf("exit status %d, want %d", r.ExitCode, wantExit)
	}
	var parsed report.Report
	if err := json.Unmarshal([]byte(r.Stdout), &parsed); err != nil {
		t.Fatalf("the report does not parse: %v", err)
	}
	return &parsed
}

// HostIn returns a host's part of a report.
func HostIn(t testing.TB, r *report.Report, name string) report.Host {
	t.Helper()
	i := slices.IndexFunc(r.Hosts, func(host report.Host) bool { return host.Host == name })
	if i < 0 {
		t.Fatalf("the report has no host %s", name)
	}
	return r.Hosts[i]
}

// WantFailure checks that a host failed with a code and a hint, and that the failure mentions each of the texts.
func WantFailure(t testing.TB, r *report.Report, name, code string, texts ...string) {
	t.Helper()
	failure := HostIn(t, r, name).Failure
	if failure == nil || failure.Code != code || failure.Hint == "" {
		t.Errorf("%s: failure %+v, want the code %s and a hint", name, failure, code)
		return
	}
	said := failure.Message + "\n" + failure.Hint
	for _, evidence := range failure.Evidence {
		said += "\n" + evidence
	}
	for _, text := range texts {
		if !strings.Contains(said, text) {
			t.Errorf("%s: the failure does not mention %q:\n%s", name, text, said)
		}
	}
}

// WantIdle runs the installer, and checks that it succeeds and changes nothing.
func WantIdle(t testing.TB, args ...string) *report.Report {
	t.Helper()
	r := Report(t, 0, args...)
	if r.Changed {
		t.Errorf("installer %s was not idle", strings.Join(args, " "))
	}
	return r
}
