package machine

import (
	"slices"
	"strings"

	"github.com/installer/installer/internal/model/observed"
)

// parseDistributions reads the paths that inspect.sh found. Each has its owner's name in it.
func parseDistributions(text string) []observed.Distribution {
	var found []observed.Distribution
	for _, name := range []string{"k3s", "rke2", "k0s", "microk8s"} {
		paths := slices.DeleteFunc(strings.Fields(text),
			func(path string) bool { return !strings.Contains(path, name) })
		if len(paths) > 0 {
			// systemd keeps such a link for as long as a unit is active.
			running := slices.ContainsFunc(paths,
				func(path string) bool { return strings.Contains(path, "/invocation:") })
			found = append(found,
				observed.Distribution{Name: name, Evidence: strings.Join(paths, ", "), Running: running})
		}
	}
	return found
}
