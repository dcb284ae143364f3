package manual

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

func sampleTree() (root, join *cobra.Command) {
	run := func(*cobra.Command, []string) {}
	root = &cobra.Command{Use: "tool", Short: "Do things", Version: "v1.2.3"}
	join = &cobra.Command{
		Use: "join HOST", Short: "Join a host", Run: run,
		Long:    "Reads <name>.yaml and\n.ssh/config.\n\n  a  table",
		Example: `  tool join --limit 'w*' ~/a\b`,
	}
	join.Flags().IntP("forks", "f", 20, "work on `N` hosts at once")
	join.Flags().Bool("unlisted", false, "")
	join.Flags().Lookup("unlisted").Hidden = true
	root.AddCommand(join, &cobra.Command{Use: "private", Hidden: true, Run: run})
	return root, join
}

func TestWriteLaysOutShare(t *testing.T) {
	root, _ := sampleTree()
	dir := t.TempDir()
	if err := Write(root, dir); err != nil {
		t.Fatal(err)
	}
	got, err := fs.Glob(os.DirFS(dir), "*/*/*")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"bash-completion/completions/tool", "fish/vendor_completions.d/tool.fish",
		"man/man1/tool-join.1", "man/man1/tool.1", "zsh/site-functions/_tool",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPageKeepsHelpAsWritten(t *testing.T) {
	_, join := sampleTree()
	got := string(page(join))
	for _, want := range []string{
		`.TH "TOOL\-JOIN" 1 "" "tool v1.2.3"`,
		"Reads <name>.yaml and\n\\&.ssh/config.\n.PP\n.nf\n  a  table\n.fi",
		`\fB\-f, \-\-forks\fR \fIN\fR` + "\nwork on N hosts at once (default 20)",
		`  tool join \-\-limit \(aqw*\(aq \(ti/a\eb`,
		".BR tool (1)",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("missing %q in:\n%s", want, got)
		}
	}
	if strings.Contains(got, "unlisted") {
		t.Errorf("a hidden flag is listed:\n%s", got)
	}
}
