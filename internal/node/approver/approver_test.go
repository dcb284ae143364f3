package approver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	certsv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/roster"
	"github.com/installer/installer/internal/testkit/csrtest"
	"github.com/installer/installer/internal/testkit/kubetest"
	"github.com/installer/installer/inventory"
)

const approval = "certificatesigningrequests/approval"

// fixture is a running approver for an inventory of n1 and n2, with neither listed yet.
type fixture struct {
	*Approver
	t      *testing.T
	api    *kubetest.API
	client *kubetest.Connection

	mu   sync.Mutex
	told []string
}

// run is t.Run with a fake clock.
func run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, options Options, edits ...func(*Facts)) *fixture {
	f := &fixture{t: t, api: kubetest.New(t)}
	f.client = f.api.Connect()
	hosts := strings.NewReader("workers: {hosts: {n1: {ansible_host: 10.0.0.1}, n2: {ansible_host: 10.0.0.2}}}")
	inv := must(inventory.Load(t.Context(), []string{"-"}, inventory.Options{Stdin: hosts}))
	specs, _, err := nodespec.Load(inv, hostvars.New(inv, nil), nil)
	if err != nil {
		t.Fatal(err)
	}
	view := must(f.client.Watch(t.Context()))
	t.Cleanup(view.Close)
	facts := &Facts{Client: f.client.Client, Info: &observed.Cluster{}, View: view, Roster: roster.New(specs, view)}
	for _, edit := range edits {
		edit(facts)
	}
	options.Reviewed = func(_ string, review observed.Review) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.told = append(f.told, describe(review))
	}
	f.Approver = Start(t.Context(), facts, options)
	t.Cleanup(f.Close)
	return f
}

func describe(review observed.Review) string {
	switch name := review.CSR.Name; {
	case review.Err != nil:
		return name + " failed"
	case !review.Approve:
		return name + " refused"
	case review.DryRun:
		return name + " would be approved"
	default:
		return name + " approved"
	}
}

func (f *fixture) list(node string) {
	f.List(node, f.facts.Roster.Host(node), csr.SharedNotInJoin)
	synctest.Wait()
}

func (f *fixture) put(objects ...kubetest.Object) {
	f.api.Put(objects...)
	synctest.Wait()
}

// beforeApproval runs hook when an approval has been sent, but has not reached the API.
func (f *fixture) beforeApproval(hook func(context.Context) error) {
	f.client.Intercept(func(ctx context.Context, r kubetest.Request) error {
		if r.Resource == approval {
			return hook(ctx)
		}
		return nil
	})
}

func delay(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wantReviews checks n1's reviews as they stand.
func (f *fixture) wantReviews(want ...string) {
	f.t.Helper()
	reviews, _ := f.Reviews("n1")
	var got []string
	for _, review := range reviews {
		got = append(got, describe(review))
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("reviews %q, want %q", got, want)
	}
}

// wantTold checks every call of Options.Reviewed so far.
func (f *fixture) wantTold(want ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.told, want) {
		f.t.Errorf("told %q, want %q", f.told, want)
	}
}

func (f *fixture) wantSent(approvals int) {
	f.t.Helper()
	if got := f.client.Count("update", approval); got != approvals {
		f.t.Errorf("%d approvals were sent, want %d", got, approvals)
	}
}

func named(name string, request *certsv1.CertificateSigningRequest) *certsv1.CertificateSigningRequest {
	request.Name = name
	return request
}

func node(name string, addresses ...string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, address := range addresses {
		n.Status.Addresses = append(n.Status.Addresses, corev1.NodeAddress{Address: address})
	}
	return n
}

var (
	fromOurToken    = csrtest.From("system:bootstrap:abcdef", "system:bootstrappers", csr.TokenGroup)
	fromSharedToken = csrtest.From("system:bootstrap:shared", "system:bootstrappers")
)

func (f *fixture) mint(node string) {
	token := kube.TokenRequest{Token: "abcdef.0123456789abcdef", Node: node, TTL: time.Hour}
	if err := f.client.CreateToken(f.t.Context(), token); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) record(node string, change func(*observed.Record)) {
	must(f.client.UpdateRecord(f.t.Context(), node, change))
	synctest.Wait()
}

func TestApprovesAGoodCSROnce(t *testing.T) {
	for name, request := range map[string]*certsv1.CertificateSigningRequest{
		"a first client certificate": csrtest.Client("n1", fromOurToken),
		"a renewal":                  csrtest.Client("n1"),
		"a serving certificate":      csrtest.Serving("n1", csrtest.SANs("n1", "10.0.0.1")),
	} {
		run(t, name, func(t *testing.T) {
			f := start(t, Options{})
			f.mint("n1")
			f.list("n1")
			f.put(named("csr", request))
			f.put(node("n1")) // more news of the node
			f.wantSent(1)
			f.wantTold("csr approved")
			f.wantReviews("csr approved")
			if state := csr.Parse(kubetest.Get(f.api, request)).State; state != csr.Approved {
				t.Errorf("the CSR's state is %d", state)
			}
		})
	}
}

// The rules have their table in package csr. These cases show that the cluster's facts reach them.
func TestRefusesByWhatTheClusterSays(t *testing.T) {
	alias := csrtest.Serving("n1", csrtest.SANs("web.apps"))
	for reason, c := range map[string]struct {
		request *certsv1.CertificateSigningRequest
		given   func(*fixture)
	}{
		`was minted for "n2"`: {csrtest.Client("n1", fromOurToken), func(f *fixture) { f.mint("n2") }},
		"was removed by leave": {csrtest.Client("n1"), func(f *fixture) {
			f.record("n1", func(r *observed.Record) { r.Left = true })
		}},
		"from a newer installer": {csrtest.Client("n1"), func(f *fixture) {
			f.facts.View.PutRecord(&observed.Record{Node: "n1", Unreadable: errors.New("from a newer installer")})
		}},
		"Node n1 exists":            {csrtest.Client("n1", fromSharedToken), func(f *fixture) { f.put(node("n1")) }},
		"a token was minted for n1": {csrtest.Client("n1", fromSharedToken), func(f *fixture) { f.mint("n1") }},
		"belongs to host n2":        {csrtest.Serving("n1", csrtest.SANs("n2")), func(*fixture) {}},
		"belongs to Node other":     {alias, func(f *fixture) { f.put(node("other", "web.apps")) }},
		"belongs to node n2, by its record": {alias, func(f *fixture) {
			f.record("n2", func(r *observed.Record) { r.Pinned = []string{"web.apps"} })
		}},
		"belongs to Service apps/web": {alias, func(f *fixture) {
			f.put(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "web"}})
		}},
		"is the API's name": {alias, func(f *fixture) { // which it has been given since the start
			f.put(&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, Name: "kubeadm-config"},
				Data:       map[string]string{"ClusterConfiguration": "apiServer: {certSANs: [web.apps]}"},
			})
		}},
	} {
		run(t, reason, func(t *testing.T) {
			f := start(t, Options{})
			c.given(f)
			f.List("n1", f.facts.Roster.Host("n1"), csr.SharedForNewNodes)
			f.put(named("csr", c.request))
			f.wantSent(0)
			if reviews, _ := f.Reviews("n1"); len(reviews) != 1 || !strings.Contains(reviews[0].Reason, reason) {
				t.Errorf("reviews %+v", reviews)
			}
		})
	}
}

func TestReconsidersARefusal(t *testing.T) {
	run(t, "when the node's record changes", func(t *testing.T) {
		f := start(t, Options{})
		f.list("n1")
		f.put(named("csr", csrtest.Serving("n1", csrtest.SANs("alias"))))
		f.put(node("n1", "alias")) // the same refusal, which is no news
		f.wantReviews("csr refused")
		f.record("n1", func(r *observed.Record) { r.Pinned = []string{"alias"} })
		f.wantTold("csr refused", "csr approved")
		f.wantReviews("csr approved")
	})
	run(t, "when it is listed with another policy", func(t *testing.T) {
		f := start(t, Options{})
		f.list("n1")
		f.put(named("csr", csrtest.Client("n1", fromSharedToken)))
		f.List("n1", f.facts.Roster.Host("n1"), csr.SharedForNewNodes)
		synctest.Wait()
		f.wantTold("csr refused", "csr approved")
	})
}

func TestTriesAFailedApprovalAgainOnRecheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Options{})
		f.beforeApproval(func(context.Context) error { return apierrors.NewUnauthorized("expired") })
		f.list("n1")
		f.put(named("csr", csrtest.Client("n1")))
		f.client.Intercept(nil)
		f.Recheck("n1")
		synctest.Wait()
		f.wantTold("csr failed", "csr approved")
	})
}

func TestReviewsANodeOnlyWhileItIsListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Options{})
		f.put(named("early", csrtest.Client("n1")), named("other", csrtest.Client("n2")))
		f.wantSent(0)
		f.list("n1")
		if !f.Lists("n1") || f.Lists("n2") {
			t.Errorf("lists n1: %t, n2: %t", f.Lists("n1"), f.Lists("n2"))
		}
		f.Unlist("n1")
		f.put(named("late", csrtest.Client("n1")))
		f.wantSent(1)
		f.wantTold("early approved")
		f.wantReviews()
	})
}

func TestSomeoneElseGotThereFirst(t *testing.T) {
	pending := named("csr", csrtest.Client("n1"))
	denied := pending.DeepCopy()
	denied.Status.Conditions = []certsv1.CertificateSigningRequestCondition{{Type: certsv1.CertificateDenied}}
	for name, overtake := range map[string]func(*kubetest.API){
		"and denied it":  func(api *kubetest.API) { api.Put(denied) },
		"and deleted it": func(api *kubetest.API) { api.Delete(pending) },
	} {
		run(t, name, func(t *testing.T) {
			f := start(t, Options{})
			f.beforeApproval(func(context.Context) error {
				overtake(f.api)
				return nil
			})
			f.list("n1")
			f.put(pending)
			f.wantSent(1)
			f.wantTold()
			f.wantReviews()
		})
	}
}

func TestDryRunSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Options{}, func(facts *Facts) { facts.Client = facts.Client.DryRun() })
		f.list("n1")
		f.put(named("csr", csrtest.Client("n1")))
		f.put(node("n1"))
		f.wantSent(0)
		f.wantTold("csr would be approved")
	})
}

func TestTellsARenewalByWhetherTheKubeletServes(t *testing.T) {
	for _, serves := range []bool{true, false} {
		run(t, fmt.Sprint(serves), func(t *testing.T) {
			f := start(t, Options{TellRenewals: true})
			if serves {
				f.put(node("n1")) // without its Node, the API's proxy answers 404
			}
			f.list("n1")
			f.put(named("csr", csrtest.Serving("n1")))
			if reviews, _ := f.Reviews("n1"); len(reviews) != 1 || reviews[0].Renewal != serves {
				t.Errorf("reviews %+v", reviews)
			}
		})
	}
}

func TestForgetDropsTheReviewOfADeletedCSR(t *testing.T) {
	for forget, want := range map[bool][]string{false: {"a approved", "b approved"}, true: {"b approved"}} {
		run(t, fmt.Sprint(forget), func(t *testing.T) {
			f := start(t, Options{Forget: forget})
			f.list("n1")
			a := named("a", csrtest.Client("n1"))
			f.put(a, named("b", csrtest.Serving("n1")))
			f.api.Delete(a)
			synctest.Wait()
			f.wantReviews(want...)
		})
	}
}

func (f *fixture) wantAwait(limit, want time.Duration) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), limit)
	defer cancel()
	began := time.Now()
	if f.Await(ctx); time.Since(began) != want {
		f.t.Errorf("Await took %s, want %s", time.Since(began), want)
	}
}

func TestAwaitEndsWithTheReviewsOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Options{})
		f.beforeApproval(delay(5 * time.Second))
		f.list("n1")
		f.list("n2")
		f.put(named("csr", csrtest.Client("n1")))
		f.wantAwait(time.Second, time.Second)
		f.wantReviews()
		f.wantAwait(time.Minute, 4*time.Second)
		f.wantReviews("csr approved")
	})
}

func TestAwaitDoesNotWaitForANodeUnlistedBeforeItsReview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Options{})
		f.beforeApproval(delay(5 * time.Second))
		for i := range workers { // keep every worker busy, so that n1 stays in the queue
			name := fmt.Sprint("busy", i)
			f.List(name, f.facts.Roster.Host("n2"), csr.SharedNotInJoin)
			f.put(named(name, csrtest.Client(name)))
			f.Unlist(name)
		}
		f.list("n1")
		time.AfterFunc(time.Second, func() { f.Unlist("n1") })
		f.wantAwait(time.Minute, time.Second)
	})
}

func TestCloseGivesAnApprovalUnderWayAMoment(t *testing.T) {
	for name, c := range map[string]struct {
		answerIn, closeIn time.Duration
		want              []string
	}{
		"and reports it": {time.Second, time.Second, []string{"csr approved"}},
		"but no more":    {time.Hour, 2 * time.Second, nil},
	} {
		run(t, name, func(t *testing.T) {
			f := start(t, Options{})
			f.beforeApproval(delay(c.answerIn))
			f.list("n1")
			f.put(named("csr", csrtest.Client("n1")))
			began := time.Now()
			if f.Close(); time.Since(began) != c.closeIn {
				t.Errorf("Close took %s, want %s", time.Since(began), c.closeIn)
			}
			f.wantReviews(c.want...)
			f.put(named("late", csrtest.Serving("n1")))
			f.wantSent(1)
		})
	}
}
