package approve

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	certsv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/approver"
	"github.com/installer/installer/internal/node/roster"
	"github.com/installer/installer/internal/testkit/csrtest"
	"github.com/installer/installer/internal/testkit/kubetest"
	"github.com/installer/installer/inventory"
)

const fleetSize = smallBacklog + 20

// backlog is that of a fleet in which each node has asked for a serving certificate. n0 asks to be a CA,
// and n1's name is another machine's. In a silent one, none has a CSR or a Node.
type backlog struct {
	cluster *kubetest.API
	client  *kubetest.Connection
	starts  map[string]<-chan struct{}
}

func startBacklog(t *testing.T, limit time.Duration, silent bool) backlog {
	t.Helper()
	b, text := backlog{cluster: kubetest.New(t)}, "[workers]\n"
	var hosts []string
	for i := range fleetSize {
		name, address := fmt.Sprint("n", i), fmt.Sprint("10.0.0.", i+1)
		hosts, text = append(hosts, name), text+name+" ansible_host="+address+"\n"
		if silent {
			continue
		}
		request := csrtest.Serving(name, csrtest.SANs(name, address))
		if i == 0 {
			request = csrtest.Serving(name, csrtest.SANs(name, address), csrtest.AsCA)
		}
		request.Name = name
		b.cluster.Put(request)
		if i == 1 {
			address = "10.8.8.8"
		}
		b.register(name, address)
	}
	inv, err := inventory.Load(t.Context(), []string{"-"}, inventory.Options{Stdin: strings.NewReader(text)})
	if err != nil {
		t.Fatal(err)
	}
	declared, _, err := nodespec.Load(inv, hostvars.New(inv, nil), nil)
	if err != nil {
		t.Fatal(err)
	}
	b.client = b.cluster.Connect()
	view, err := b.client.Watch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(view.Close)
	api := &node.API{Client: b.client.Client, Cluster: &observed.Cluster{}, View: view}
	api.Roster = roster.New(declared, view)
	facts := &approver.Facts{Client: api.Client, Info: api.Cluster, View: view, Roster: api.Roster}
	reviews := approver.Start(t.Context(), facts, approver.Options{})
	t.Cleanup(reviews.Close)
	terms := Terms{Hosts: map[string]plan.JoinSpec{}}
	for _, spec := range declared.Specs {
		terms.Hosts[spec.Name] = plan.JoinSpec{Spec: plan.Spec{Spec: spec}}
	}
	_, postpone := Backlog(api, reviews, nil, &node.Outcomes{}, terms, limit)
	b.starts = postpone(t.Context(), hosts)
	return b
}

func (b backlog) register(name, address string) {
	b.cluster.Put(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: "InternalIP", Address: address}}},
	})
}

// sign plays the signer for the nodes from one number up to another, and lets a sweep pass.
func (b backlog) sign(from, to int) {
	for i := from; i < to; i++ {
		like := &certsv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}}
		request := kubetest.Get(b.cluster, like)
		request.Status.Certificate = []byte("signed")
		b.cluster.Put(request)
	}
	time.Sleep(sweepPeriod * 3 / 2)
}

func (b backlog) wantWaiting(t *testing.T, want int) {
	t.Helper()
	synctest.Wait()
	waiting := 0
	for _, start := range b.starts {
		select {
		case <-start:
		default:
			waiting++
		}
	}
	if waiting != want {
		t.Errorf("%d hosts wait, want %d", waiting, want)
	}
}

func TestHostsQueueForTheSigner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBacklog(t, time.Hour, false)
		b.sign(0, 0)
		b.wantWaiting(t, fleetSize-2)
		if sent := b.client.Count("update", "certificatesigningrequests/approval"); sent != fleetSize-2 {
			t.Errorf("%d approvals, want all but those of n0 and n1", sent)
		}
		b.sign(2, 12)
		b.wantWaiting(t, fleetSize-12)
		b.sign(12, 20)
		b.wantWaiting(t, 0) // few enough are left
	})
}

func TestTheQueueEndsWithoutTheSigner(t *testing.T) {
	for limit, end := range map[time.Duration]time.Duration{
		time.Hour: stallTime + sweepPeriod, 3 * time.Second: 3 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			b := startBacklog(t, limit, false)
			time.Sleep(end - time.Millisecond)
			b.wantWaiting(t, fleetSize-2)
			time.Sleep(time.Millisecond)
			b.wantWaiting(t, 0)
		})
	}
}

func TestHostsQueueUntilTheyAreHeardOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBacklog(t, time.Minute, true)
		time.Sleep(3 * stallTime)
		b.wantWaiting(t, fleetSize)
		b.register("n7", "10.0.0.8")
		misspelt := csrtest.Serving("n8.example.com", csrtest.SANs("n8.example.com"))
		misspelt.Name = "misspelt"
		b.cluster.Put(misspelt)
		time.Sleep(2 * sweepPeriod)
		b.wantWaiting(t, fleetSize-2)
		time.Sleep(time.Minute - 3*stallTime - 2*sweepPeriod)
		b.wantWaiting(t, 0)
	})
}
