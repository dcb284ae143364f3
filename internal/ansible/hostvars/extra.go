package hostvars

import (
	"errors"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/playfs"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/ansible/yamlfile"
	"github.com/installer/installer/internal/base/problem"
)

// ReadExtra reads what was typed after each -e: KEY=VALUE words, YAML or JSON in braces, or @FILE.
// Later ones win, or with merge add to a mapping. files.Secrets learns what is decrypted. The error
// is a *problem.List, and quotes no value.
func ReadExtra(typed []string, files *playfs.Files, merge bool) (*value.Map, error) {
	extra := &value.Map{}
	var problems problem.List
	for i, text := range typed {
		vars, err := readOneExtra(fmt.Sprintf("--extra-vars number %d", i+1), strings.TrimSpace(text), files)
		problems.Add(err)
		extra.Combine(vars, merge)
	}
	return extra, problems.Err()
}

func readOneExtra(source, text string, files *playfs.Files) (*value.Map, error) {
	if path, ok := strings.CutPrefix(text, "@"); ok {
		return files.Vars(absolute(playfs.Places([]string{"."}, "", path)[0]))
	}
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		node, err := yamlfile.Parse(source, []byte(text), files.Vault)
		if err != nil {
			return nil, err
		}
		if vars, ok := node.Value().(*value.Map); ok {
			return vars, nil
		}
		return nil, problem.Problem{File: source, Message: "variables must be a mapping, not " + node.Describe()}
	}
	vars, rest, err := args.ParseKeyValue(text)
	if err == nil && rest != "" {
		err = errors.New(`write NAME=VALUE, with quotes around a value that has spaces; or {"NAME": VALUE}; or @FILE`)
	}
	for name := range vars.All() {
		err = errors.Join(err, CheckName(name.(string)))
	}
	if err != nil {
		return nil, problem.Problem{File: source, Message: err.Error()}
	}
	return vars, nil
}
