package network

import (
	"context"
	"encoding/hex"
	"net/http"
	"strings"
	"testing"
)

//nolint:bodyclose // parseHeaders gives a response no body
func FuzzParseHeaders(f *testing.F) {
	for _, seed := range []string{
		"", "HTTP/1.1 302 Found\r\nLocation: /a\r\n\r\n", "HTTP/2 200\nx:\n: y", "HTTP/", "HTTP/1.1 many", "A: b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if response, err := parseHeaders(text); (response == nil) == (err == nil) {
			t.Fatalf("got %v and %v", response, err)
		} else if err != nil {
			return
		}
		// Nothing of an earlier response may reach the last.
		last, err := parseHeaders(text + "\nHTTP/1.1 204 No Content\nA: b\n")
		if err != nil || last.StatusCode != http.StatusNoContent || len(last.Header) != 1 ||
			last.Header.Get("A") != "b" {
			t.Fatalf("got %+v, %v", last, err)
		}
	})
}

func FuzzChecksumList(f *testing.F) {
	sum := strings.Repeat("aB", 16)
	for _, seed := range []string{
		"", sum, sum + " *dir/a.tgz\r\n", "\ufeffMD5 (a.tgz) = " + sum, sum + "  b.tgz\n", "short a.tgz", "MD5 () = ",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		got, err := parseChecksum(t.Context(), "md5:file:///sums", "a.tgz",
			func(context.Context, string) (string, error) { return list, nil })
		if err != nil {
			return
		}
		// An empty digest would accept any download.
		raw, _ := hex.DecodeString(got.digest)
		if len(raw) != 16 || !strings.Contains(strings.ToLower(list), got.digest) {
			t.Fatalf("took %q for the digest", got.digest)
		}
	})
}
