// Package manual writes the man pages and shell completions of a tree of commands. It is used at
// build time only. Cobra's own generator reads help as Markdown, which loses text such as <name> and *.
package manual

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// Write puts the man pages and completions in dir, laid out as in /usr/local/share.
func Write(root *cobra.Command, dir string) error {
	root.InitDefaultVersionFlag()
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true),
		root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	if err != nil {
		return err
	}
	files := map[string][]byte{
		"bash-completion/completions/" + root.Name():         bash.Bytes(),
		"zsh/site-functions/_" + root.Name():                 zsh.Bytes(),
		"fish/vendor_completions.d/" + root.Name() + ".fish": fish.Bytes(),
	}
	for _, cmd := range withDescendants(root) {
		files["man/man1/"+pageName(cmd)+".1"] = page(cmd)
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func withDescendants(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range children(cmd) {
		all = append(all, withDescendants(child)...)
	}
	return all
}

// children leaves out Cobra's completion command, as the completions come with the pages.
func children(cmd *cobra.Command) []*cobra.Command {
	var listed []*cobra.Command
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() && child.Name() != "completion" {
			listed = append(listed, child)
		}
	}
	return listed
}
