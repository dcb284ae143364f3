package playfs

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// maxDirDepth ends a walk that symbolic links have made endless.
const maxDirDepth = 32

// VarsFiles returns a file, or else the files under a directory that have one of the extensions, in
// order of name. Hidden files and backups are left out. A depth of 1 is the directory alone, and 0
// is no limit. Nil extensions are any.
func (f *Files) VarsFiles(path string, depth int, extensions []string) ([]string, error) {
	if !f.IsDir(path) {
		return []string{path}, nil
	}
	if depth < -maxDirDepth {
		return nil, fmt.Errorf("%s is more than %d directories deep", path, maxDirDepth)
	}
	entries, err := f.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		child := filepath.Join(path, name)
		switch {
		case strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~"):
		case !f.IsDir(child):
			if extensions == nil || slices.Contains(extensions, strings.TrimPrefix(filepath.Ext(name), ".")) {
				files = append(files, child)
			}
		case depth != 1:
			more, err := f.VarsFiles(child, depth-1, extensions)
			if err != nil {
				return nil, err
			}
			files = append(files, more...)
		}
	}
	return files, nil
}
