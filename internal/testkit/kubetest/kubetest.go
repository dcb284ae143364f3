// Package kubetest gives a unit test a Kubernetes API with no cluster: New keeps objects in memory, and
// Client lets the test write each answer itself.
package kubetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/installer/installer/internal/kube"
)

// Client returns a client whose requests get answer's status and object. A watch stays silent.
func Client(t testing.TB, answer func(*http.Request) (status int, object any)) *kube.Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			<-r.Context().Done()
			return
		}
		status, object := answer(r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		if object == nil {
			return
		}
		if err := json.NewEncoder(w).Encode(object); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	const kubeconfig = "{current-context: c, contexts: [{name: c, context: {cluster: c}}], " +
		"clusters: [{name: c, cluster: {server: %q}}]}"
	if err := os.WriteFile(path, fmt.Appendf(nil, kubeconfig, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := kube.New(kube.Options{Kubeconfig: path})
	if err != nil {
		t.Fatal(err)
	}
	return client
}
