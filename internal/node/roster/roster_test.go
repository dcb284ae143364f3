package roster

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/testkit/kubetest"
	"github.com/installer/installer/inventory"
)

func newRoster(t *testing.T, hosts string, nodeNames []string, records ...observed.Record) *Roster {
	t.Helper()
	inv, err := inventory.Load(t.Context(), []string{"-"},
		inventory.Options{Stdin: strings.NewReader("workers: {hosts: {" + hosts + "}}")})
	if err != nil {
		t.Fatal(err)
	}
	specs, _, err := nodespec.Load(inv, hostvars.New(inv, nil), nil)
	if err != nil {
		t.Fatal(err)
	}
	var nodes corev1.NodeList
	for _, name := range nodeNames {
		nodes.Items = append(nodes.Items, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	var stored corev1.ConfigMapList
	for _, record := range records {
		record.Version = 1
		text, _ := json.Marshal(record)
		stored.Items = append(stored.Items, corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: observed.RecordName(record.Node)},
			Data:       map[string]string{"record.json": string(text)},
		})
	}
	lists := map[string]any{"nodes": nodes, "configmaps": stored, "certificatesigningrequests": struct{}{}}
	view, err := kubetest.Client(t,
		func(r *http.Request) (int, any) { return http.StatusOK, lists[path.Base(r.URL.Path)] }).Watch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(view.Close)
	return New(specs, view)
}

func TestNames(t *testing.T) {
	const named, byAddress = "web: {ansible_host: 10.0.0.1}", "10.0.0.1: "
	old := observed.Record{Node: "old", Host: "web", Address: "10.0.0.1"}
	left, elsewhere, unnamed := old, old, old
	left.Left, elsewhere.Address, unnamed.Host = true, "10.0.0.2", "10.0.0.1"
	for name, c := range map[string]struct {
		hosts   string
		nodes   []string
		records []observed.Record
		want    string
	}{
		"an address has no name":           {byAddress, nil, nil, ""},
		"until it has a record":            {byAddress, nil, []observed.Record{unnamed}, "old"},
		"another host's record":            {byAddress, []string{"old"}, []observed.Record{old}, ""},
		"another address's record":         {named, []string{"old"}, []observed.Record{elsewhere}, "web"},
		"a kubelet that joined keeps it":   {named, []string{"old"}, []observed.Record{old}, "old"},
		"unless the new name has a Node":   {named, []string{"old", "web"}, []observed.Record{old}, "web"},
		"a record with no Node":            {named, nil, []observed.Record{old}, "web"},
		"renaming does not undo a leave":   {named, nil, []observed.Record{left}, "old"},
		"unless the new name has a record": {named, nil, []observed.Record{left, {Node: "web"}}, "web"},
		"a record takes no other host's":   {named + ", old: ", []string{"old"}, []observed.Record{old}, "web"},
	} {
		r := newRoster(t, c.hosts, c.nodes, c.records...)
		if got := r.Name(r.Specs[0]); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestANameStaysWithItsFirstHost(t *testing.T) {
	r := newRoster(t, "a: , b: ", nil)
	a, b := r.Specs[0], r.Specs[1]
	if r.Assign(a, "new") != nil || r.Name(a) != "new" {
		t.Errorf("a is %q after its renaming", r.Name(a))
	}
	for _, name := range []string{"new", "a"} {
		if r.Assign(b, name) != a || r.Host(name) != a || r.Name(b) != "b" {
			t.Errorf("b was given %q", name)
		}
	}
}

func TestDeclarers(t *testing.T) {
	r := newRoster(t, `a: {ansible_host: 10.0.0.9, node_ip: 10.0.0.1, node_extra_sans: [alias, "*.pool"]}, `+
		`b: {ansible_host: 10.0.0.9}`, nil)
	for name, want := range map[string][]string{
		"10.0.0.1": {"a"}, "alias": {"a"}, "b": {"b"}, "10.0.0.9": {"a", "b"}, "*.pool": nil, "x.pool": nil,
	} {
		var got []string
		for _, spec := range r.Declarers(name) {
			got = append(got, spec.Name)
		}
		if !slices.Equal(slices.Compact(got), want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
