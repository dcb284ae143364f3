package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/installer/installer/internal/tools/manual"
)

func TestEveryCommandHasAManPageWithExamples(t *testing.T) {
	root, dir := newApp(nil, nil, nil).rootCommand(), t.TempDir()
	if err := manual.Write(root, dir); err != nil {
		t.Fatal(err)
	}
	for _, cmd := range root.Commands() {
		if cmd.Hidden {
			continue
		}
		page, err := os.ReadFile(filepath.Join(dir, "man/man1/installer-"+cmd.Name()+".1"))
		if err != nil {
			t.Error(err)
		} else if !strings.Contains(string(page), ".SH EXAMPLES") {
			t.Errorf("%s has no examples", cmd.Name())
		}
	}
}
