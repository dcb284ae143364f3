package action

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFollower(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) {
		t.Helper()
		draft := filepath.Join(t.TempDir(), "draft")
		if err := os.WriteFile(draft, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(draft, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	write("hosts", "[workers]\na\nb\nc\n")
	source := Source{Inventories: []string{filepath.Join(dir, "hosts")}, Limit: new("!c")}
	r := reader{Source: source, warn: func(...string) {}}
	events := make(chan string, 100)
	f := newFollower(r, nil, time.Minute, func(message string) { events <- message })
	f.tick = time.Millisecond
	first, err := r.readTargets(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go f.follow(ctx, first, func(next *targets) {
		listed := "use:"
		for _, spec := range next.chosen {
			listed += " " + spec.Name + spec.Labels["tier"]
		}
		events <- listed + "."
	})
	expect := func(wanted ...string) {
		t.Helper()
		for _, want := range wanted {
			select {
			case got := <-events:
				if !strings.Contains(got, want) {
					t.Fatalf("got %q, want %q", got, want)
				}
			case <-ctx.Done():
				t.Fatalf("no %q", want)
			}
		}
	}

	write("hosts", "[workers]\na node_ip=nonsense\n")
	expect("stays in force")
	write("hosts", "# only a comment is new\n[workers]\na\nb\nc\n")
	expect("loads again")
	write("hosts", "[workers]\nb\nc\n")
	expect("has changed", "use: b.")
	if err := os.Mkdir(filepath.Join(dir, "group_vars"), 0o700); err != nil {
		t.Fatal(err)
	}
	write("group_vars/workers.yml", "node_labels: {tier: -web}")
	expect("stays in force")
	write("group_vars/workers.yml", "node_labels: {tier: WEB}")
	expect("loads again", "has changed", "use: bWEB.")
	write("hosts", "[workers]\nc\n")
	expect("has changed", "use:.")
}
