package builtin_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

const payload = "payload\n"

func newServer(t *testing.T) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(site())
	t.Cleanup(server.Close)
	return server
}

func site() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/tool.txt", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "tool.txt", time.Unix(1e9, 0), strings.NewReader(payload))
	})
	mux.HandleFunc("/named", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", `attachment; filename="../chosen.txt"`)
		fmt.Fprint(w, payload)
	})
	mux.HandleFunc("/sums", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%x  other.txt\n%x *tool.txt\n", sha256.Sum256(nil), sha256.Sum256([]byte(payload)))
	})
	mux.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
	})
	mux.HandleFunc("/private", func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ops" || password != "open-sesame" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, payload)
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Request-Id", "7")
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "abc"})
		_ = json.NewEncoder(w).Encode(map[string]string{
			"method": r.Method, "body": string(body), "type": r.Header.Get("Content-Type"),
			"token": r.Header.Get("X-Token"), "authorization": r.Header.Get("Authorization"),
		})
	})
	mux.HandleFunc("/silent", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, payload)
	})
	return mux
}
