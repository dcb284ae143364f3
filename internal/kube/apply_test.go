package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadManifests(t *testing.T) {
	read := func(text string) (names string, err error) {
		path := filepath.Join(t.TempDir(), "m.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		objects, err := ReadManifests([]string{path})
		for _, object := range objects {
			names += object.GetName()
		}
		return names, err
	}
	object := func(name string) string { return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n" }
	text := "---\n# nothing\n--- # one\n" + object("a") + "---\n{apiVersion: v1, kind: List, items: [" +
		object("b") + "," + object("c") + "]}\n"
	jsonObject := func(name string) string {
		return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}` + "\n"
	}
	jsonStream := jsonObject("a") + jsonObject("b") + jsonObject("c")
	for _, saved := range []string{text, jsonStream, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		if names, err := read(saved); names != "abc" || err != nil {
			t.Errorf("read %q, %v", names, err)
		}
	}
	for text, want := range map[string]string{
		object("a") + "---\n\ndata: {password: SECRET}\n": "m.yaml:4: expected a Kubernetes object",
		"{apiVersion: v1, kind: Secret}":                  "no metadata.name",
		object("a") + object("b"):                         "m.yaml:1: more follows",
		"# empty\n":                                       "no Kubernetes object",
	} {
		_, err := read(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}
