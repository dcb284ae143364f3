// Package atomicfile writes files on the controller so that a reader never sees half of one.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// Private is the mode of a file that may hold a secret.
const Private fs.FileMode = 0o600

// Write replaces the file at path. As with a shell's >, one that exists keeps its mode, and a new one follows the umask.
func Write(path string, content []byte) error {
	if info, err := os.Stat(path); err == nil {
		return replace(path, content, new(info.Mode().Perm()))
	}
	return replace(path, content, nil)
}

// WritePrivate replaces the file at path with one that only its owner can read, whatever mode it had.
func WritePrivate(path string, content []byte) error { return replace(path, content, new(Private)) }

// replace leaves the mode to the umask if it is nil.
func replace(path string, content []byte, mode *fs.FileMode) error {
	if isStream(path) {
		stream, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = stream.Write(content)
		return errors.Join(err, stream.Close())
	}
	path = followLinks(path)
	initial := fs.FileMode(0o666)
	if mode != nil {
		initial = Private
	}
	temp, err := createBeside(path, initial)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if _, err = temp.Write(content); err == nil && mode != nil {
		err = temp.Chmod(*mode)
	}
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// Check reports whether Write could write path, and leaves the file as it is.
func Check(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory", path)
	} else if isStream(path) {
		return nil
	}
	temp, err := createBeside(followLinks(path), Private)
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Remove(temp.Name()))
}

// isStream reports whether path is to be added to, not replaced: a pipe, a device, or a descriptor
// such as /dev/stdout, which may well lead to a log.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.Mode().IsRegular() || descriptor.MatchString(path))
}

var descriptor = regexp.MustCompile(`^/dev/std(out|err)$|^/(dev|proc/[^/]+)/fd/\d+$`)

func followLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// createBeside gives the name a random ending, so that a collector of *.prom or *.xml passes it over.
func createBeside(path string, mode fs.FileMode) (*os.File, error) {
	name := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text())
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	var cause *fs.PathError
	if errors.As(err, &cause) {
		return nil, fmt.Errorf("cannot create a file in %s: %w", filepath.Dir(path), cause.Err)
	}
	return file, err
}
