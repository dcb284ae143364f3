package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/installer/installer/internal/model/observed"
)

// serve returns a client whose every connection leads to handler, but for those to the host "down".
func serve(t *testing.T, handler http.HandlerFunc, endpoints ...string) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client := New(endpoints, nil, func(ctx context.Context, address string) (net.Conn, error) {
		if address == "down:80" {
			return nil, errors.New("refused")
		}
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	})
	t.Cleanup(client.Close)
	return client
}

func TestMembers(t *testing.T) {
	const (
		id      = `"18446744073709551615"` // more than a float holds
		started = `"clientURLs": ["http://up"]`
		header  = `"header": {"member_id": ` + id + `}`
	)
	for want, c := range map[string]struct{ member, status string }{
		"":                                      {started, header + `, "leader": "1"`},
		"it has never started":                  {`"isLearner": true`, ""},
		"it is still a learner":                 {started + `, "isLearner": true`, ""},
		"refused":                               {`"clientURLs": ["http://down"]`, ""},
		"another member answers at its address": {started, `"header": {"member_id": "2"}, "leader": "1"`},
		"NOSPACE":                               {started, header + `, "leader": "1", "errors": ["NOSPACE"]`},
		"it has no leader":                      {started, header},
	} {
		members, err := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if path.Base(r.URL.Path) == "list" {
				fmt.Fprintf(w, `{"members": [{"ID": %s, "peerURLs": ["https://[fd00::1]:2380"], %s}]}`, id, c.member)
			} else {
				fmt.Fprintf(w, "{%s}", c.status)
			}
		}, "http://down", "http://up").Members(t.Context())
		if err != nil || len(members) != 1 || members[0].Trouble != want ||
			members[0].String() != "ffffffffffffffff (at fd00::1)" {
			t.Errorf("got %#v, %v; want the trouble %q", members, err, want)
		}
	}
}

func TestRemove(t *testing.T) {
	all := []observed.EtcdMember{
		{ID: 1, ClientURLs: []string{"http://goes"}}, {ID: 2, ClientURLs: []string{"http://down"}, Trouble: "refused"},
		{ID: 3, ClientURLs: []string{"http://stays"}},
	}
	for name, c := range map[string]struct {
		members  []observed.EtcdMember
		refusals int32
		within   time.Duration
		want     string
	}{
		"after a refusal":   {all, 1, time.Minute, "<nil>"},
		"refused for good":  {all, 100, 400 * time.Millisecond, "unhealthy cluster"},
		"no healthy member": {all[:2], 0, time.Minute, "no other member is healthy"},
	} {
		var asked atomic.Int32
		client := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); {
			case r.Host != "stays":
				t.Errorf("%s: it asked %s", name, r.Host)
			case string(body) == `{"ID": "1"}` && asked.Add(1) <= c.refusals:
				http.Error(w, `{"message": "unhealthy cluster"}`, http.StatusServiceUnavailable)
			case asked.Load() <= c.refusals:
				fmt.Fprint(w, `{"members": [{"ID": "1"}, {"ID": "3"}]}`)
			default:
				fmt.Fprint(w, `{"members": [{"ID": "3"}]}`)
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), c.within)
		err := client.Remove(ctx, all[0], c.members)
		if cancel(); !strings.Contains(fmt.Sprint(err), c.want) || err == nil && asked.Load() <= c.refusals {
			t.Errorf("%s: got %v after %d requests, want %q", name, err, asked.Load(), c.want)
		}
	}
}
