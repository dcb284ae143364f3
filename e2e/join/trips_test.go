//go:build lab

package join

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/installer/installer/internal/testkit/labtest"
)

// On a distant network, the time of an idle join is its round trips.
func TestIdleJoinMakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	h, inventory := joined(t, "trips")
	// sshd notes each session, and all that is sent to it. A request is a line that starts with its key.
	h.WriteFile(t, "/etc/ssh/sshd_config.d/count.conf",
		`ForceCommand echo session >>/tmp/sent; tee -a /tmp/sent | sh -c "$SSH_ORIGINAL_COMMAND"`+"\n")
	h.Sh(t, "systemctl restart ssh")
	var mu sync.Mutex
	var requests []string
	proxy := labtest.NewProxy(t, func(_ http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if !r.URL.Query().Has("watch") { // nothing waits for a watch to start
			requests = append(requests, r.URL.Path)
		}
		return false
	})
	labtest.WantIdle(t, "join", "-i", inventory, "--kubeconfig", proxy.Kubeconfig)

	sessions := strings.TrimSpace(h.Sh(t, "grep -c '^session$' /tmp/sent"))
	trips := strings.TrimSpace(h.Sh(t, "grep -c '^_k=' /tmp/sent"))
	if sessions != "1" || trips != "4" {
		t.Errorf("%s sessions and %s round trips, want 1 and 4: start the shell, lock, inspect, unlock",
			sessions, trips)
	}
	mu.Lock()
	defer mu.Unlock()
	const forTheRun, forEachHost = 9, 5
	if len(requests) > forTheRun+forEachHost {
		t.Errorf("%d API requests, want at most %d:\n%s",
			len(requests), forTheRun+forEachHost, strings.Join(requests, "\n"))
	}
}
