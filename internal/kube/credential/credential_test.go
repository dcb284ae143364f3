package credential

import (
	"cmp"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/testkit/kubetest"
)

type object = map[string]any

// api is a cluster with or without the shared account and its binding, and with a record of the node "gone".
type api struct {
	account, binding, forbids bool
	created                   []string
}

func (a *api) answer(r *http.Request) (int, any) {
	resource := path.Base(r.URL.Path)
	switch {
	case resource == observed.RecordName("gone"):
		return http.StatusOK, object{
			"metadata": object{"name": resource},
			"data":     object{"record.json": `{"version": 1, "node": "gone", "left": true}`},
		}
	case r.Method == http.MethodGet, resource == "token" && !a.account:
		return http.StatusNotFound, nil
	case resource == "token":
		return http.StatusCreated, object{"status": object{"token": "minted"}}
	case resource == "selfsubjectaccessreviews":
		return http.StatusCreated, object{
			"status": object{"allowed": a.binding && r.Header.Get("Authorization") == "Bearer minted"},
		}
	case a.forbids:
		return http.StatusForbidden, nil
	}
	a.created = append(a.created, resource)
	a.account, a.binding = a.account || resource == "serviceaccounts", a.binding || resource == "clusterrolebindings"
	return http.StatusCreated, object{}
}

// outcome is what was created, or else the failure's code and hint.
func (a *api) outcome(got Credential, err error) string {
	if err != nil {
		f := failure.From(err, failure.TaskFailed)
		return strings.Join(append(a.created, f.Code, f.Hint), " ")
	}
	if got.Token == "" {
		return "no token"
	}
	return cmp.Or(strings.Join(a.created, " "), "nothing")
}

func TestShared(t *testing.T) {
	for name, c := range map[string]struct {
		api             api
		namespace, want string
	}{
		"all set up":         {api{account: true, binding: true}, "kube-system", "nothing"},
		"no binding":         {api{account: true}, "kube-system", "clusterrolebindings"},
		"a new cluster":      {api{}, "kube-system", "serviceaccounts clusterrolebindings"},
		"no right to create": {api{forbids: true}, "kube-system", "api-forbidden have an administrator run"},
		"no right to bind": {
			api{account: true, forbids: true}, "kube-system", "api-forbidden have an administrator run",
		},
		"one approve refuses": {api{}, "default", "usage use the account"},
	} {
		got := c.api.outcome(Shared(t.Context(), kubetest.Client(t, c.api.answer),
			c.namespace, kube.BootstrapAccount, time.Hour))
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestForNode(t *testing.T) {
	for node, want := range map[string]string{
		"new": "clusterrolebindings secrets", "gone": "usage to let it back in", "no_name": "usage",
	} {
		var a api
		got := a.outcome(ForNode(t.Context(), kubetest.Client(t, a.answer), node, time.Hour))
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", node, got, want)
		}
	}
}
