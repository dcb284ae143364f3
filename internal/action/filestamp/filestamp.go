// Package filestamp tells cheaply whether files have changed. It polls, because notifications miss
// a replaced link, as in a ConfigMap volume, and anything on a network file system.
package filestamp

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxDepth is deeper than any inventory, and ends a loop of links.
const maxDepth = 8

// Of returns a text that differs once any of the files, or anything in one that is a directory, has
// been written, replaced, created or removed. It follows links, and skips hidden names in a directory.
func Of(paths ...string) string {
	digest := sha256.New()
	for _, path := range paths {
		describe(digest, path, maxDepth)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func describe(w io.Writer, path string, depth int) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	if !info.IsDir() {
		var inode uint64
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			inode = stat.Ino
		}
		fmt.Fprintf(w, "%q %d %d %s %d\n", path, inode, info.Size(), info.Mode(), info.ModTime().UnixNano())
		return
	}
	entries, _ := os.ReadDir(path) // whoever reads the files reports the error
	for _, entry := range entries {
		if depth > 0 && !strings.HasPrefix(entry.Name(), ".") {
			describe(w, filepath.Join(path, entry.Name()), depth-1)
		}
	}
}
