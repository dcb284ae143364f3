package action

import (
	"strings"
	"testing"

	"github.com/installer/installer/playbooks"
)

// A hook's tasks go into the report after the task of this name, so join.yaml must have it.
func TestJoinHasAMarkerForEachHook(t *testing.T) {
	text, err := playbooks.FS.ReadFile("join.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, marker := range []string{preMarker, prepareMarker, postMarker} {
		if !strings.Contains(string(text), "- name: "+marker+"\n") {
			t.Errorf("it has no task %s", marker)
		}
	}
}
