package system

import "testing"

func TestEditFstab(t *testing.T) {
	const swaps = "/dev/a none swap sw 0 0\n#/dev/c none swap sw 0 0\n/dev/b\tnone\tswap\tsw # spare\n"
	data := fstabEntry{"/dev/d", "/data", "xfs", "defaults", "0", "0"}
	for _, test := range []struct {
		name, text string
		entry      fstabEntry
		wanted     bool
		want       string
	}{
		{"all swap", swaps, fstabEntry{path: "none"}, false, "#/dev/c none swap sw 0 0\n"},
		{
			"one swap area", swaps, fstabEntry{src: "/dev/b", path: "none"},
			false, "/dev/a none swap sw 0 0\n#/dev/c none swap sw 0 0\n",
		},
		{
			"another swap area", swaps, fstabEntry{"/dev/e", "none", "swap", "sw", "0", "0"},
			true, swaps + "/dev/e none swap sw 0 0\n",
		},
		{
			"swap at the path swap", "/dev/a swap swap sw\n/dev/b swap swap sw\n",
			fstabEntry{src: "/dev/b", path: "swap"}, false, "/dev/a swap swap sw\n",
		},
		{"escaped otherwise", `/dev/d /r\046d\040x xfs`, fstabEntry{path: "/r&d x"}, false, ""},
		{"the same, written otherwise", "/dev/d\t/data/  xfs", data, true, "/dev/d\t/data/  xfs"},
		{"changed in place", "/dev/x /data xfs ro 0 0\n# end\n", data, true, "/dev/d /data xfs defaults 0 0\n# end\n"},
		{"its comment stays", "/dev/x /data xfs # why\n", data, true, "/dev/d /data xfs defaults 0 0 # why\n"},
		{
			"after a line with no end", "/dev/x /data2 xfs", data,
			true, "/dev/x /data2 xfs\n/dev/d /data xfs defaults 0 0\n",
		},
	} {
		if got, _ := editFstab(test.text, test.entry, test.wanted); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
