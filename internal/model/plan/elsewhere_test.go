package plan

import (
	"strings"
	"testing"
)

func TestDiffer(t *testing.T) {
	for _, c := range []struct {
		listed, extra, reported string
		contradicted, want      bool
	}{
		{listed: "10.0.0.5", reported: "10.0.0.5"},
		{listed: "10.0.0.5", reported: "10.0.0.5", contradicted: true},
		{listed: "10.0.0.9", reported: "10.0.0.5", want: true},
		{listed: "10.0.0.9"},
		{listed: "node1", reported: "10.0.0.5"},
		{listed: "alias", reported: "10.0.0.5", contradicted: true, want: true},
		{listed: "n1.example.com 192.0.2.1", reported: "n1.example.com 10.0.0.5"},
		{listed: "192.0.2.1", extra: "10.0.0.5", reported: "10.0.0.5", contradicted: true},
		{listed: "192.0.2.1", extra: "*.example.com 10.0.0.0/24", reported: "10.0.0.5"},
		{listed: "192.0.2.1", extra: "10.0.0.0/24", reported: "10.0.0.5", contradicted: true, want: true},
		{listed: "10.0.0.9", extra: "10.0.0.0/24", reported: "10.0.0.5", want: true},
	} {
		if got := differ(strings.Fields(c.listed), strings.Fields(c.extra), strings.Fields(c.reported),
			c.contradicted); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
