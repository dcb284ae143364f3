package action

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxStampDepth is deeper than any inventory, and ends a loop of links.
const maxStampDepth = 8

// stampOf returns a text that differs once any of the files, or anything in one that is a directory, has
// been written, replaced, created or removed. It follows links, and skips hidden names in a directory.
//
// It is for polling: notifications miss a replaced link, as in a ConfigMap volume, and anything on a
// network file system.
func stampOf(paths ...string) string {
	digest := sha256.New()
	for _, path := range paths {
		stampFile(digest, path, maxStampDepth)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func stampFile(w io.Writer, path string, depth int) {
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
			stampFile(w, filepath.Join(path, entry.Name()), depth-1)
		}
	}
}
