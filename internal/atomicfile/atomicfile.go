// Package atomicfile writes files on the controller so that a reader never sees half of one.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path. A new file gets mode; one that exists keeps its own.
func Write(path string, content []byte, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() { // a pipe or /dev/stdout can't be replaced
			return os.WriteFile(path, content, mode)
		}
		mode = info.Mode().Perm()
	}
	path = followLinks(path)
	temp, err := createBeside(path)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// Check reports whether Write could write path, and leaves the file as it is.
func Check(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil
	}
	temp, err := createBeside(followLinks(path))
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Remove(temp.Name()))
}

func followLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// createBeside ends the name in digits, so that a collector of *.prom or *.xml passes it over.
func createBeside(path string) (*os.File, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	var cause *fs.PathError
	if errors.As(err, &cause) {
		return nil, fmt.Errorf("cannot create a file in %s: %w", filepath.Dir(path), cause.Err)
	}
	return file, err
}
