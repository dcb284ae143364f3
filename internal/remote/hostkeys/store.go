// Package hostkeys verifies hosts against known_hosts files as OpenSSH does.
//
// It does not use x/crypto's knownhosts, which scans the whole file for every lookup, can't learn a
// key, and refuses a certificate from an unknown authority even when the key inside is known.
package hostkeys

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/installer/installer/internal/base/textfile"
	"github.com/installer/installer/internal/remote/sshconfig"
)

// Store reads each known_hosts file once. Its zero value is ready, and safe for concurrent use.
type Store struct {
	mu    sync.Mutex
	files map[string]*index
}

// entry is one line of a file.
type entry struct {
	file   string
	line   int
	marker string // "", "cert-authority" or "revoked"
	key    ssh.PublicKey

	patterns   []string
	salt, hash []byte
}

// index holds a file's entries: those for plain names by name, and the rest to be tried in turn.
type index struct {
	byName map[string][]entry
	others []entry
	// size is the file's length when it was read.
	size int
}

// parse skips lines that it can't read, as ssh does. It refuses a file that is not text: with
// every line skipped, a changed key would pass for a new host's.
func parse(path string, content []byte) (*index, error) {
	text, err := textfile.Normalize(path, content)
	if err != nil {
		return nil, err
	}
	parsed := &index{byName: map[string][]entry{}, size: len(content)}
	for i, line := range bytes.Split(text, []byte("\n")) {
		fields := strings.Fields(string(line))
		e := entry{file: path, line: i + 1}
		if len(fields) > 0 && fields[0][0] == '@' {
			e.marker, fields = fields[0][1:], fields[1:]
		}
		if len(fields) < 3 || fields[0][0] == '#' {
			continue
		}
		blob, err := base64.StdEncoding.DecodeString(fields[2])
		if err != nil {
			continue
		}
		if e.key, err = ssh.ParsePublicKey(blob); err == nil {
			parsed.add(fields[0], e)
		}
	}
	return parsed, nil
}

func (x *index) add(hosts string, e entry) {
	if hashed, ok := strings.CutPrefix(hosts, "|1|"); ok {
		salt, hash, _ := strings.Cut(hashed, "|")
		e.salt, _ = base64.StdEncoding.DecodeString(salt)
		e.hash, _ = base64.StdEncoding.DecodeString(hash)
		x.others = append(x.others, e)
		return
	}
	e.patterns = strings.Split(strings.ToLower(hosts), ",")
	if strings.ContainsAny(hosts, "*?!") {
		x.others = append(x.others, e)
		return
	}
	for _, name := range e.patterns {
		x.byName[name] = append(x.byName[name], e)
	}
}

func (x *index) find(name string) []entry {
	found := slices.Clone(x.byName[name])
	for _, e := range x.others {
		if e.matches(name) {
			found = append(found, e)
		}
	}
	return found
}

func (e entry) matches(name string) bool {
	if e.patterns != nil {
		return sshconfig.MatchList(e.patterns, name)
	}
	mac := hmac.New(sha1.New, e.salt)
	mac.Write([]byte(name))
	return hmac.Equal(mac.Sum(nil), e.hash)
}

func (s *Store) find(paths []string, name string) ([]entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		s.files = map[string]*index{}
	}
	var found []entry
	for _, path := range paths {
		if s.files[path] == nil {
			content, err := os.ReadFile(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				return nil, err
			}
			if s.files[path], err = parse(path, content); err != nil {
				return nil, err
			}
		}
		found = append(found, s.files[path].find(name)...)
	}
	return found, nil
}

// learn records a host's first key. If the file has gained keys for the name since it was read,
// from this run or another, it records nothing and returns those.
func (s *Store) learn(path, name string, key ssh.PublicKey, hashed bool) ([]entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.files[path]
	if rivals := plainKeys(known.find(name)); len(rivals) > 0 {
		return rivals, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Without a lock, as on some network file systems, the append is still a single write.
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	content, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	if len(content) != known.size {
		if known, err = parse(path, content); err != nil {
			return nil, err
		}
		s.files[path] = known
		if rivals := plainKeys(known.find(name)); len(rivals) > 0 {
			return rivals, nil
		}
	}
	if bytes.IndexByte(content, 0) >= 0 { // parse accepts NULs only in UTF-16
		return nil, fmt.Errorf("%s is UTF-16, which a key can't be added to; save it as UTF-8", path)
	}
	hosts, gap := name, ""
	if hashed {
		hosts = knownhosts.HashHostname(name)
	}
	if len(content) > 0 && content[len(content)-1] != '\n' {
		gap = "\n"
	}
	written, err := fmt.Fprintf(file, "%s%s %s", gap, hosts, ssh.MarshalAuthorizedKey(key))
	if err != nil {
		return nil, err
	}
	if path != os.DevNull {
		known.size += written
		known.add(name, entry{file: path, line: bytes.Count(content, []byte("\n")) + len(gap) + 1, key: key})
	}
	return nil, nil
}

func plainKeys(entries []entry) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.marker != "" })
}
