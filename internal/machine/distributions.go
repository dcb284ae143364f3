package machine

import (
	"slices"
	"strings"
)

// Distribution is a Kubernetes that brings its own kubelet, and keeps its credentials at paths of its own.
type Distribution struct {
	Name string
	// Evidence lists the paths that show it.
	Evidence string
	Running  bool
}

// parseDistributions reads the paths that inspect.sh found. Each has its owner's name in it.
func parseDistributions(text string) []Distribution {
	var found []Distribution
	for _, name := range []string{"k3s", "rke2", "k0s", "microk8s"} {
		paths := slices.DeleteFunc(strings.Fields(text), func(path string) bool { return !strings.Contains(path, name) })
		if len(paths) > 0 {
			// systemd keeps such a link for as long as a unit is active.
			running := slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(path, "/invocation:") })
			found = append(found, Distribution{Name: name, Evidence: strings.Join(paths, ", "), Running: running})
		}
	}
	return found
}
