package hostshell

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/installer/installer/tasks"
)

// FuzzQuoting has real shells print back an argument and an input.
func FuzzQuoting(f *testing.F) {
	f.Add("-\\0%\x01\x7f\x81'\n", []byte("-\\c%b\x00\xff1"))
	hosts := []*host{
		startHost(f, "dash", Options{}), startHost(f, "bash", Options{}), startHost(f, "busybox", Options{}),
	}
	f.Fuzz(func(t *testing.T, argument string, input []byte) {
		argument = strings.ReplaceAll(argument, "\x00", "")
		command := tasks.Script(`cat; printf %s "$1" >&2`, argument)
		command.Stdin = input
		for _, h := range hosts {
			got, err := h.Run(t.Context(), command)
			if err != nil || !bytes.Equal(got.Stdout, input) || string(got.Stderr) != argument {
				t.Errorf("%s: got %q and %q, %v", h.shell, got.Stdout, got.Stderr, err)
			}
		}
	})
}

// FuzzFraming checks that the streams come apart again, however the bytes are cut into reads.
func FuzzFraming(f *testing.F) {
	f.Add([]byte("out~K\n~"), []byte("err"), uint8(3), uint8(0))
	f.Fuzz(func(t *testing.T, stdout, stderr []byte, at, readSize uint8) {
		const id, prefix = "REQUESTID", "~KEY"
		if bytes.Contains(slices.Concat(stdout, stderr), []byte(id)) || bytes.Contains(stdout, []byte(prefix)) {
			return
		}
		marker := []byte(id + "E007")
		frame := prefix + " " + base64.StdEncoding.EncodeToString(slices.Concat(stderr, marker)) + "\n"
		wire := slices.Concat(stdout, marker)
		wire = slices.Insert(wire, min(int(at), len(wire)), []byte(frame)...)

		answer, splitter := newReply(id), unframer{prefix: []byte(prefix)}
		for piece := range slices.Chunk(wire, int(readSize)+1) {
			for _, c := range splitter.split(piece) {
				answer.add(c)
			}
		}
		if !answer.has(markEnded) || answer.status() != 7 || !bytes.Equal(answer.stdout.data, stdout) ||
			!bytes.Equal(answer.stderr.data, stderr) {
			t.Errorf("%q gave %q and %q", wire, answer.stdout.data, answer.stderr.data)
		}
	})
}

func FuzzParseStat(f *testing.F) {
	f.Add("a1ff/3/0/0/-1/1969-12-31 23:59:59.000000001 +0000/root/UNKNOWN//a/bKEY\nlink//a/b\x00c\nKEY\n")
	f.Fuzz(func(t *testing.T, output string) {
		found, _ := parseStat(output, "KEY\n")
		for path, info := range found {
			if !info.Exists || info.Size < 0 || !strings.Contains(output, path) {
				t.Errorf("%q: %+v", path, info)
			}
		}
	})
}
