package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
)

// program is the smallest ELF file with one segment.
func program(machine elf.Machine, segment elf.ProgType) []byte {
	header := elf.Header64{Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	file, _ := binary.Append(nil, binary.LittleEndian, header)
	file, _ = binary.Append(file, binary.LittleEndian, elf.Prog64{Type: uint32(segment)})
	return file
}

func untar(archive []byte) map[string][]byte {
	files := map[string][]byte{}
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if err != nil {
			return files
		}
		files[header.Name], _ = io.ReadAll(reader)
	}
}

func TestWrite(t *testing.T) {
	arm := program(elf.EM_AARCH64, elf.PT_LOAD)
	var first, second bytes.Buffer
	for _, archive := range []*bytes.Buffer{&first, &second} {
		if err := Write(archive, arm, "registry.example.com:5000/team/installer:v1"); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("the same input gave two archives")
	}
	files := untar(first.Bytes())
	blob := func(d descriptor) []byte {
		content := files[d.path()]
		if len(content) != d.Size || fmt.Sprintf("sha256:%x", sha256.Sum256(content)) != d.Digest {
			t.Fatalf("%+v does not describe its blob", d)
		}
		return content
	}
	var found struct {
		Manifests, Layers []descriptor
		Config            descriptor
	}
	if err := json.Unmarshal(files["index.json"], &found); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(blob(found.Manifests[0]), &found); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(untar(blob(found.Layers[0]))["installer"], arm) {
		t.Error("the layer lacks the binary")
	}
	for _, want := range []string{`"architecture":"arm64"`, `"User":"65532:65532"`, found.Layers[0].Digest} {
		if config := string(blob(found.Config)); !strings.Contains(config, want) {
			t.Errorf("the config lacks %s: %s", want, config)
		}
	}
}

func TestWriteRefuses(t *testing.T) {
	const name = "localhost/installer:v1"
	for _, c := range []struct {
		binary          []byte
		reference, want string
	}{
		{program(elf.EM_X86_64, elf.PT_INTERP), name, "CGO_ENABLED=0"},
		{[]byte("#!/bin/sh\n"), name, "GOOS=linux"},
		{program(elf.EM_SPARC, elf.PT_LOAD), name, "EM_SPARC"},
		{program(elf.EM_X86_64, elf.PT_LOAD), "localhost/installer", "not an image name"},
	} {
		if err := Write(io.Discard, c.binary, c.reference); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}
