package control

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/tasks"
)

type includeVars struct {
	File          string   `arg:"file,freeform" help:"The file to read."`
	Dir           string   `arg:"dir" help:"A directory whose files to read, in order of name."`
	Name          string   `arg:"name" help:"Put the variables in a mapping of this name."`
	Depth         int      `arg:"depth" help:"How many levels of dir to read; 0 is all."`
	FilesMatching string   `arg:"files_matching" help:"Read only the files of dir that match this regular expression."`
	IgnoreFiles   []string `arg:"ignore_files" help:"Leave out the files whose names end in a match of one of these."`
	Extensions    []string `arg:"extensions" default:"json,yaml,yml" help:"The extensions of the files to read in dir."`
	IgnoreUnknown bool     `arg:"ignore_unknown_extensions" help:"Skip files with other extensions; else they fail."`
}

func (i *includeVars) Plan(_ context.Context, host tasks.Host) (tasks.Plan, error) {
	runtime := runtimeOf(host)
	paths, err := i.paths(runtime)
	if err != nil {
		return tasks.Plan{}, err
	}
	vars := &value.Map{}
	for _, path := range paths {
		more, err := runtime.Files().Vars(path)
		if err != nil {
			return tasks.Plan{}, err
		}
		vars.Update(more)
	}
	if i.Name != "" {
		if err := hostvars.CheckName(i.Name); err != nil {
			return tasks.Plan{}, err
		}
		runtime.Scope().Secrets().KeepVariables(vars) // under the new name, their own no longer tell
		vars = value.NewMap(i.Name, vars)
	}
	runtime.Define(Variables{Included: vars})
	return tasks.Plan{Output: value.NewMap("ansible_included_var_files", hostvars.List(paths))}, nil
}

func (i *includeVars) paths(runtime Runtime) ([]string, error) {
	if (i.File == "") == (i.Dir == "") {
		return nil, errors.New("give either file or dir")
	}
	path, err := runtime.Find("vars", i.File+i.Dir)
	if err != nil || i.File != "" {
		return []string{path}, err
	}
	if !runtime.Files().IsDir(path) {
		return nil, fmt.Errorf("%s is not a directory; use file", path)
	}
	wanted, err := regexp.Compile(i.FilesMatching)
	if err != nil {
		return nil, fmt.Errorf("files_matching: %w", err)
	}
	paths, err := runtime.Files().VarsFiles(path, i.Depth, nil)
	paths = slices.DeleteFunc(paths, func(path string) bool { return !wanted.MatchString(filepath.Base(path)) })
	for _, pattern := range i.IgnoreFiles {
		ignored, err := regexp.Compile(pattern + "$")
		if err != nil {
			return nil, fmt.Errorf("ignore_files: %w", err)
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return ignored.MatchString(filepath.Base(path)) })
	}
	unknown := func(path string) bool {
		return !slices.Contains(i.Extensions, strings.TrimPrefix(filepath.Ext(path), "."))
	}
	if at := slices.IndexFunc(paths, unknown); at >= 0 && !i.IgnoreUnknown {
		return nil, fmt.Errorf("%s has none of the extensions %s; add its own to extensions, "+
			"or set ignore_unknown_extensions", paths[at], strings.Join(i.Extensions, ", "))
	}
	return slices.DeleteFunc(paths, unknown), err
}
