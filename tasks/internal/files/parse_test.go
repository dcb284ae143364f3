package files

import (
	"math"
	"strings"
	"testing"
)

func FuzzStatOutput(f *testing.F) {
	const stat = "stat=5:81a4:0:0:1:2:3:4:5:1:root:root\n"
	for _, seed := range []string{
		stat + "r=yes\nsum=abc  -\nmime=text/plain; charset=us-ascii\nflags=--i-e\n",
		stat + "\x00to\n\x00/to\n", stat + "\x00", "stat=", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		r, err := (&statTask{GetMime: true, GetAttributes: true}).parse(strings.Split(output, "\x00"))
		if err != nil {
			return
		}
		if len(r.Mode) != 4 || r.MimeType == "" || r.Charset == "" || r.Attributes == nil ||
			strings.ContainsAny(r.Checksum, " \n") {
			t.Fatalf("got %+v", r)
		}
	})
}

func FuzzFindBound(f *testing.F) {
	for _, seed := range []string{"", "10", "-2K", "999999999999999t", "-0", "1y", "1.5m", "k"} {
		f.Add(seed, uint32(2048))
	}
	f.Fuzz(func(t *testing.T, text string, n uint32) {
		fits, err := parseBound("size", text, sizeUnits)
		if err != nil || !fits(int64(n)) {
			return
		}
		// What fits "at most" still does when it shrinks, and "at least" when it grows.
		further := int64(math.MaxInt64)
		if strings.HasPrefix(text, "-") {
			further = 0
		}
		if !fits(further) {
			t.Fatalf("%d fits %q, and %d does not", n, text, further)
		}
	})
}
