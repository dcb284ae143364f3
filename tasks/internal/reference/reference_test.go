package reference

import (
	"flag"
	"os"
	"testing"

	"github.com/installer/installer/internal/ansible/control"
	"github.com/installer/installer/internal/node/approve"
	"github.com/installer/installer/tasks/builtin"
)

var update = flag.Bool("update", false, "write docs/modules.md")

// sections is what the page lists.
var sections = []pageSection{
	{"On the host", builtin.Modules()},
	{"On the controller", control.Modules()},
	{"On the cluster", approve.Public(nil)},
}

func TestPageIsCurrent(t *testing.T) {
	const path = "../../../docs/modules.md"
	page, err := renderPage(sections)
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if written, err := os.ReadFile(path); err != nil || string(written) != page {
		t.Errorf("docs/modules.md is stale (%v); run: go test ./tasks/internal/reference -update", err)
	}
}
