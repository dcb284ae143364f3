// Package image packs a static binary as a container image, with no daemon and no base image.
package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/installer/installer/internal/provision/manifests"
)

const mediaPrefix = "application/vnd.oci.image."

var validReference = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)+:\w[\w.-]{0,127}$`)

var architectures = map[elf.Machine]string{
	elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_S390: "s390x", elf.EM_PPC64: "ppc64le",
}

// descriptor points to a blob, as the OCI image specification has it.
type descriptor struct {
	MediaType   string            `json:"mediaType"`
	Digest      string            `json:"digest"`
	Size        int               `json:"size"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func (d descriptor) path() string { return "blobs/" + strings.Replace(d.Digest, ":", "/", 1) }

// object is a JSON document that is only written.
type object = map[string]any

// Write writes the image as an archive that is both an OCI layout and what `docker save` makes.
// The same binary and reference always give the same bytes.
func Write(w io.Writer, binary []byte, reference string) error {
	if !validReference.MatchString(reference) {
		return fmt.Errorf("%q is not an image name such as registry.example.com/installer:v1", reference)
	}
	architecture, err := architectureOf(binary)
	if err != nil {
		return err
	}
	var files bytes.Buffer
	root := archive{Writer: tar.NewWriter(&files)}
	root.add("installer", 0o755, binary)
	if err := root.close(); err != nil {
		return err
	}

	out := archive{Writer: tar.NewWriter(w)}
	layer := out.addBlob("layer.v1.tar", files.Bytes())
	config := out.addBlob("config.v1+json", out.encode(object{
		"os": "linux", "architecture": architecture,
		"config": object{"Entrypoint": []string{"/installer"}, "User": fmt.Sprintf("%d:%[1]d", manifests.User)},
		"rootfs": object{"type": "layers", "diff_ids": []string{layer.Digest}},
	}))
	manifest := out.addBlob("manifest.v1+json", out.encode(object{
		"schemaVersion": 2, "mediaType": mediaPrefix + "manifest.v1+json",
		"config": config, "layers": []descriptor{layer},
	}))
	manifest.Annotations = map[string]string{
		"io.containerd.image.name": reference, "org.opencontainers.image.ref.name": reference,
	}
	out.add("oci-layout", 0o644, out.encode(object{"imageLayoutVersion": "1.0.0"}))
	out.add("index.json", 0o644, out.encode(object{"schemaVersion": 2, "manifests": []descriptor{manifest}}))
	out.add("manifest.json", 0o644, out.encode([]object{
		{"Config": config.path(), "RepoTags": []string{reference}, "Layers": []string{layer.path()}},
	}))
	return out.close()
}

func architectureOf(binary []byte) (string, error) {
	program, err := elf.NewFile(bytes.NewReader(binary))
	switch {
	case err != nil:
		return "", errors.New("the binary is not for Linux; build it with GOOS=linux")
	case slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return "", errors.New("the binary needs a C library, which the image lacks; build it with CGO_ENABLED=0")
	case architectures[program.Machine] == "":
		return "", fmt.Errorf("the binary is for %s, which Kubernetes does not run on", program.Machine)
	}
	return architectures[program.Machine], nil
}

// archive is a tar file, and the first error in writing it.
type archive struct {
	*tar.Writer
	err error
}

func (a *archive) add(name string, mode int64, content []byte) {
	if a.err == nil {
		a.err = a.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content)), ModTime: time.Unix(0, 0)})
	}
	if a.err == nil {
		_, a.err = a.Write(content)
	}
}

func (a *archive) addBlob(mediaType string, content []byte) descriptor {
	blob := descriptor{
		MediaType: mediaPrefix + mediaType, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(content)),
		Size: len(content),
	}
	a.add(blob.path(), 0o644, content)
	return blob
}

func (a *archive) encode(document any) []byte {
	text, err := json.Marshal(document)
	a.err = errors.Join(a.err, err)
	return text
}

func (a *archive) close() error {
	if a.err != nil {
		return a.err
	}
	return a.Close()
}
