// Package playfs finds, reads and decrypts the files that a playbook names on the controller.
package playfs

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/installer/installer/internal/ansible/redact"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/ansible/vault"
	"github.com/installer/installer/internal/ansible/yamlfile"
	"github.com/installer/installer/internal/base/problem"
	"github.com/installer/installer/internal/base/textfile"
)

// Files is a playbook's view of the controller. It is safe for concurrent use.
type Files struct {
	// FS, if not nil, holds the relative paths. Absolute ones are always on the disk.
	FS    fs.FS
	Vault *vault.Secrets
	// Secrets learns whatever is decrypted.
	Secrets redact.Set
	// RefuseDuplicateKeys makes an error of a key that a YAML mapping has twice.
	RefuseDuplicateKeys bool

	decrypted sync.Map // vault text -> []byte: deriving a key is slow by design
	vars      sync.Map // path -> cachedVars
}

func (f *Files) onDisk(path string) bool { return f.FS == nil || filepath.IsAbs(path) }

// Stat describes a path, following links.
func (f *Files) Stat(path string) (fs.FileInfo, error) {
	if f.onDisk(path) {
		return os.Stat(path)
	}
	return fs.Stat(f.FS, filepath.Clean(path))
}

// IsFile reports whether a path is there and is no directory.
func (f *Files) IsFile(path string) bool {
	info, err := f.Stat(path)
	return err == nil && !info.IsDir()
}

// IsDir reports whether a path is a directory.
func (f *Files) IsDir(path string) bool {
	info, err := f.Stat(path)
	return err == nil && info.IsDir()
}

// ReadDir lists a directory, sorted by name.
func (f *Files) ReadDir(path string) ([]fs.DirEntry, error) {
	if f.onDisk(path) {
		return os.ReadDir(path)
	}
	return fs.ReadDir(f.FS, filepath.Clean(path))
}

// Abs returns a path that does not depend on the working directory.
func (f *Files) Abs(path string) string {
	if abs, err := filepath.Abs(path); err == nil && f.onDisk(path) {
		return abs
	}
	return path
}

// Places returns where a name is sought: for each directory, in its folder and then in itself.
func Places(dirs []string, folder, name string) []string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			name = filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(name) {
		return []string{filepath.Clean(name)}
	}
	var places []string
	for _, dir := range dirs {
		for _, place := range []string{filepath.Join(dir, folder, name), filepath.Join(dir, name)} {
			if !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	return places
}

// NotFoundError is a name that is in none of its places. It matches fs.ErrNotExist.
type NotFoundError struct {
	Name   string
	Places []string
}

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("%q is not on the controller; looked for %s", e.Name, strings.Join(e.Places, ", "))
}

func (e *NotFoundError) Unwrap() error { return fs.ErrNotExist }

// Find returns the first of a name's Places that exists, made absolute. A final slash is kept.
func (f *Files) Find(dirs []string, folder, name string) (string, error) {
	if name == "" {
		return "", fmt.Errorf("the file name is empty: %w", fs.ErrNotExist)
	}
	places := Places(dirs, folder, name)
	for _, place := range places {
		if _, err := f.Stat(place); err == nil {
			if strings.HasSuffix(name, "/") {
				return strings.TrimSuffix(f.Abs(place), "/") + "/", nil
			}
			return f.Abs(place), nil
		}
	}
	return "", &NotFoundError{name, places}
}

// read returns the bytes of a file of limited size, decrypted.
func (f *Files) read(path string) (content []byte, wasVault bool, err error) {
	if f.onDisk(path) {
		content, err = textfile.ReadRaw(path)
	} else if content, err = fs.ReadFile(f.FS, filepath.Clean(path)); err != nil {
		err = textfile.Unreadable(path, err)
	}
	if err != nil || !startsLikeVault(content) {
		return content, false, err
	}
	if known, ok := f.decrypted.Load(string(content)); ok {
		return known.([]byte), true, nil
	}
	text, err := textfile.Decode(path, content)
	if err != nil {
		return nil, true, err
	}
	plain, err := f.Vault.Decrypt(text)
	if err != nil {
		return nil, true, problem.Problem{File: path, Message: err.Error()}
	}
	f.decrypted.Store(string(content), plain)
	return plain, true, nil
}

// ReadText returns a file's text with no byte-order mark. Its line ends are kept.
func (f *Files) ReadText(path string) (text string, wasVault bool, err error) {
	content, wasVault, err := f.read(path)
	if err == nil {
		content, err = textfile.Text(path, content)
	}
	return string(content), wasVault, err
}

// headSize holds a vault's first word in any encoding.
const headSize = 128

// startsLikeVault skips NULs and byte-order marks. So a vault in an encoding that we don't read is
// refused, and not copied to a host still encrypted.
func startsLikeVault(content []byte) bool {
	head := bytes.ReplaceAll(content[:min(len(content), headSize)], []byte{0}, nil)
	for _, mark := range []string{"\xff\xfe", "\xfe\xff"} {
		head = bytes.TrimPrefix(head, []byte(mark))
	}
	return vault.IsEncrypted(bytes.TrimLeft(head, "\ufeff"))
}

// IsVault reports whether a file on the disk is encrypted as a whole.
func IsVault(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, headSize))
	return startsLikeVault(head)
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// Open opens a file of any size, or its decrypted content.
func (f *Files) Open(path string) (content io.ReadSeekCloser, wasVault bool, err error) {
	if f.onDisk(path) && !IsVault(path) {
		file, err := os.Open(path)
		if err != nil {
			return nil, false, err
		}
		return file, false, nil
	}
	plain, wasVault, err := f.read(path)
	if err != nil {
		return nil, wasVault, err
	}
	return inMemory{bytes.NewReader(plain)}, wasVault, nil
}

// YAML parses a file.
func (f *Files) YAML(path string) (node *yamlfile.Node, wasVault bool, err error) {
	content, wasVault, err := f.read(path)
	if err != nil {
		return nil, wasVault, err
	}
	node, err = f.parse(path, content)
	return node, wasVault, err
}

func (f *Files) parse(path string, content []byte) (*yamlfile.Node, error) {
	node, err := yamlfile.Parse(path, content, f.Vault)
	if err == nil && f.RefuseDuplicateKeys && len(node.Warnings) > 0 {
		return nil, node.Warnings[0]
	}
	return node, err
}

type cachedVars struct {
	content string
	vars    *value.Map
}

// Vars reads a file of variables. The result is shared, and must not be changed.
func (f *Files) Vars(path string) (*value.Map, error) {
	content, wasVault, err := f.read(path)
	if err != nil {
		return nil, err
	}
	// The content is compared because a task may have written the file since.
	if known, ok := f.vars.Load(path); ok && known.(cachedVars).content == string(content) {
		return known.(cachedVars).vars, nil
	}
	node, err := f.parse(path, content)
	if err != nil {
		return nil, err
	}
	vars, ok := node.Value().(*value.Map)
	if !ok && !node.IsNull() {
		return nil, problem.Problem{
			File:    path,
			Line:    node.Line,
			Message: "variables must be a mapping of names to values, not " + node.Describe(),
		}
	}
	if wasVault {
		f.Secrets.AddVariables(vars)
	}
	f.vars.Store(path, cachedVars{string(content), vars})
	return vars, nil
}
