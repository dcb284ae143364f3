package network

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"path"
	"regexp"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
)

var algorithms = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224,
	"sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// checksum is what a download must have. With no digest, anything will do.
type checksum struct{ algorithm, digest string }

// parseChecksum reads ALGORITHM:DIGEST, or ALGORITHM:URL of a list of digests that has the file's.
func parseChecksum(
	ctx context.Context, text, file string, read func(context.Context, string) (string, error),
) (checksum, error) {
	if text == "" {
		return checksum{algorithm: "sha256"}, nil
	}
	algorithm, digest, _ := strings.Cut(strings.TrimSpace(text), ":")
	if algorithm = strings.ToLower(algorithm); algorithms[algorithm] == nil {
		return checksum{}, errors.New(
			"checksum must be ALGORITHM:DIGEST or ALGORITHM:URL, with md5, sha1, sha224, sha256, sha384 or sha512")
	}
	if digest = strings.TrimSpace(digest); strings.Contains(digest, "://") {
		source := digest
		list, err := read(ctx, source)
		if err != nil {
			return checksum{}, fmt.Errorf("checksum: %w", err)
		}
		if digest = listedDigest(list, file); digest == "" {
			return checksum{}, fmt.Errorf("%s has no checksum for %s", Display(source), file)
		}
	}
	if raw, err := hex.DecodeString(digest); err != nil || len(raw) != algorithms[algorithm]().Size() {
		return checksum{}, fmt.Errorf("a %s checksum has %d hexadecimal digits, which %.200q does not",
			algorithm, 2*algorithms[algorithm]().Size(), digest)
	}
	return checksum{algorithm, strings.ToLower(digest)}, nil
}

var bsdDigest = regexp.MustCompile(`^\w+ ?\((.+)\) ?= (\w+)$`)

// listedDigest reads the formats of GNU's and BSD's tools, and a digest that stands alone.
func listedDigest(list, file string) string {
	list = strings.TrimPrefix(list, "\ufeff")
	if words := strings.Fields(list); len(words) == 1 {
		return words[0]
	}
	byBaseName := ""
	for _, line := range hostcmd.Lines(list) {
		digest, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if bsd := bsdDigest.FindStringSubmatch(strings.TrimSpace(line)); bsd != nil {
			name, digest = bsd[1], bsd[2]
		}
		if name = path.Clean(strings.TrimLeft(name, " *")); name == file {
			return digest
		} else if path.Base(name) == file {
			byBaseName = digest
		}
	}
	return byBaseName
}
