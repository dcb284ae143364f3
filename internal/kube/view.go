package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	certsv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/installer/installer/internal/base/memo"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
)

// View is the cluster's Nodes, kubelet CSRs and node records, kept current by one watch of each
// for the whole run. What it returns must not be changed.
type View struct {
	// life ends with Close.
	life    context.Context
	stop    context.CancelFunc
	stopped sync.WaitGroup
	// begun has the resources that are followed only once a run needs them.
	begun memo.Map[string, struct{}]

	mu         sync.RWMutex
	nodes      map[string]*corev1.Node
	records    map[string]*observed.Record         // by ConfigMap name
	csrs       map[string]map[string]*observed.CSR // by node, then by name
	csrNodes   map[string]string                   // a CSR's node, by its name
	reporters  index                               // Node names, by each name or address that they report
	pinners    index                               // node names, by each name or address in their records
	spellings  index                               // the node names that CSRs ask for, by csr.Stem
	podNews    map[types.UID]observed.PodNews      // of test pods
	following  map[string]bool                     // those of begun whose watch still works
	lastIssued time.Time
	err        error
	waiters    map[string]chan struct{}
	listeners  []func(node string)
}

// Watch loads a View. startup bounds the loading; the View then follows the cluster until Close.
func (c *Client) Watch(startup context.Context) (*View, error) {
	v := newView()
	nodes, requests, configMaps := c.api.nodes(), c.api.csrs(), c.api.configMaps(Namespace)
	mirrors := []*mirror{
		{
			resource: "nodes", list: listOf(nodes.List), watch: nodes.Watch,
			put: v.putNode, remove: func(name string) { v.setNode(name, nil) },
		},
		{
			resource: "certificatesigningrequests", list: listOf(requests.List), watch: requests.Watch,
			put: v.putCSR, remove: v.removeCSR,
		},
		{
			resource: "configmaps in " + Namespace, selector: recordLabel,
			list: listOf(configMaps.List), watch: configMaps.Watch,
			put:    func(object runtime.Object) { v.putRecord(object) },
			remove: func(name string) { v.setRecord(name, nil) },
		},
	}
	return v.start(startup, c, mirrors)
}

func newView() *View {
	return &View{
		nodes: map[string]*corev1.Node{}, records: map[string]*observed.Record{},
		csrs: map[string]map[string]*observed.CSR{}, csrNodes: map[string]string{},
		reporters: index{}, pinners: index{}, spellings: index{}, waiters: map[string]chan struct{}{},
		podNews: map[types.UID]observed.PodNews{}, following: map[string]bool{},
	}
}

func (v *View) start(startup context.Context, c *Client, mirrors []*mirror) (*View, error) {
	var loading errgroup.Group
	for _, m := range mirrors {
		m.client = c
		loading.Go(func() error { return m.load(startup) })
	}
	if err := loading.Wait(); err != nil {
		return nil, err
	}
	v.life, v.stop = context.WithCancel(context.WithoutCancel(startup))
	for _, m := range mirrors {
		v.stopped.Go(func() {
			if err := m.follow(v.life); err != nil {
				v.mu.Lock()
				defer v.mu.Unlock()
				v.err = err
			}
		})
	}
	return v, nil
}

func listOf[L runtime.Object](
	list func(context.Context, metav1.ListOptions) (L, error),
) func(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
}

// Close ends the watches.
func (v *View) Close() {
	v.mu.Lock() // so that no watch starts meanwhile
	v.stop()
	v.mu.Unlock()
	v.stopped.Wait()
}

// Err says why the View has stopped following the cluster, if it has.
func (v *View) Err() error {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.err
}

// Node returns a Node, or nil.
func (v *View) Node(name string) *corev1.Node {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.nodes[name]
}

// NodeNames returns the names of all Nodes, sorted.
func (v *View) NodeNames() []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Sorted(maps.Keys(v.nodes))
}

// Record returns a node's record, or nil.
func (v *View) Record(node string) *observed.Record {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.records[observed.RecordName(node)]
}

// Records returns every record, by node name.
func (v *View) Records() []*observed.Record {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.SortedFunc(maps.Values(v.records),
		func(a, b *observed.Record) int { return cmp.Compare(a.Node, b.Node) })
}

// RecordedAs returns the names of the nodes whose records are of a kind, sorted.
func (v *View) RecordedAs(is func(*observed.Record) bool) (nodes []string) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, record := range v.records {
		if is(record) {
			nodes = append(nodes, record.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// PoolRecords returns the records of a pool, in no order.
func (v *View) PoolRecords(pool string) (records []*observed.Record) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, record := range v.records {
		if record.Pool == pool {
			records = append(records, record)
		}
	}
	return records
}

// Names returns every node name that has a Node, a record or a CSR, sorted.
func (v *View) Names() []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	names := slices.AppendSeq(slices.Collect(maps.Keys(v.nodes)), maps.Keys(v.csrs))
	for _, record := range v.records {
		names = append(names, record.Node)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CSRs returns the requests that name a node, oldest first.
func (v *View) CSRs(node string) []*observed.CSR {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.SortedFunc(maps.Values(v.csrs[node]), func(a, b *observed.CSR) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
}

// NamesLike returns the node names in CSRs that differ from node at most in spelling, such as its domain or case.
func (v *View) NamesLike(node string) []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Clone(v.spellings[csr.Stem(node)])
}

// Reporters returns the Nodes that have a name or address, as their own name or in their status.
func (v *View) Reporters(name string) []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Clone(v.reporters[name])
}

// Pinners returns the nodes whose records hold a name or address, leaving out those that have left.
func (v *View) Pinners(name string) []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Clone(v.pinners[name])
}

// LastIssued is when the View last saw the cluster sign a request.
func (v *View) LastIssued() time.Time {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.lastIssued
}

// Changed returns a channel that is closed when anything about a node next changes. Take it before
// looking, or a change between the look and the wait is missed.
func (v *View) Changed(node string) <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.waiters[node] == nil {
		v.waiters[node] = make(chan struct{})
	}
	return v.waiters[node]
}

// Wake closes a node's Changed channel, for news that comes from elsewhere than the API.
func (v *View) Wake(node string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.wake(node)
}

// Listen has listener called with a node's name at each change. It must not block or call the View.
func (v *View) Listen(listener func(node string)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.listeners = append(v.listeners, listener)
}

func (v *View) putRecord(object runtime.Object) {
	record := decodeRecord(object.(*corev1.ConfigMap))
	v.setRecord(observed.RecordName(record.Node), record)
}

func (v *View) setRecord(name string, record *observed.Record) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.replaceRecord(name, record)
}

func (v *View) replaceRecord(name string, record *observed.Record) {
	if old := v.records[name]; old != nil {
		v.pinners.remove(old.Node, slices.Concat(old.Pinned, []string{old.Address}))
		delete(v.records, name)
		v.announce(old.Node)
	}
	if record != nil {
		if !record.Left {
			v.pinners.add(record.Node, slices.Concat(record.Pinned, []string{record.Address}))
		}
		v.records[name] = record
		v.announce(record.Node)
	}
}

func (v *View) putNode(object runtime.Object) {
	node := object.(*corev1.Node)
	node.Status.Images = nil // most of a Node's size
	v.setNode(node.Name, node)
}

func (v *View) setNode(name string, node *corev1.Node) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reporters.remove(name, append(observed.Addresses(v.nodes[name]), name))
	delete(v.nodes, name)
	if node != nil {
		v.reporters.add(name, append(observed.Addresses(node), name))
		v.nodes[name] = node
	}
	v.announce(name)
}

func (v *View) putCSR(object runtime.Object) {
	full := object.(*certsv1.CertificateSigningRequest)
	request := &observed.CSR{UID: full.UID}
	if known := v.csr(full.Name); known != nil && known.UID == full.UID {
		request.Request = known.WithStatus(full.Status)
	} else {
		request.Request = csr.Parse(full)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	old := v.dropCSR(full.Name)
	if request.Request == nil || request.Node == "" {
		return
	}
	if request.State == csr.Pending {
		request.Object = full
	}
	if request.State == csr.Issued && old != nil && old.State != csr.Issued {
		v.lastIssued, request.JustIssued = time.Now(), true
	}
	if v.csrs[request.Node] == nil {
		v.csrs[request.Node] = map[string]*observed.CSR{}
		v.spellings.add(request.Node, []string{csr.Stem(request.Node)})
	}
	v.csrs[request.Node][request.Name], v.csrNodes[request.Name] = request, request.Node
	v.announce(request.Node)
}

func (v *View) csr(name string) *observed.CSR {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.csrs[v.csrNodes[name]][name]
}

func (v *View) removeCSR(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if old := v.dropCSR(name); old != nil {
		v.announce(old.Node)
	}
}

func (v *View) dropCSR(name string) *observed.CSR {
	node := v.csrNodes[name]
	old := v.csrs[node][name]
	delete(v.csrNodes, name)
	if delete(v.csrs[node], name); old != nil && len(v.csrs[node]) == 0 {
		delete(v.csrs, node)
		v.spellings.remove(node, []string{csr.Stem(node)})
	}
	return old
}

func (v *View) announce(node string) {
	for _, listener := range v.listeners {
		listener(node)
	}
	v.wake(node)
}

func (v *View) wake(node string) {
	if waiter := v.waiters[node]; waiter != nil {
		close(waiter)
		delete(v.waiters, node)
	}
}

// index maps a name or address to the nodes that have it.
type index map[string][]string

func (x index) add(node string, keys []string) {
	for _, key := range keys {
		if key != "" {
			x[key] = append(x[key], node)
		}
	}
}

func (x index) remove(node string, keys []string) {
	for _, key := range keys {
		if x[key] = slices.DeleteFunc(x[key], func(other string) bool { return other == node }); len(x[key]) == 0 {
			delete(x, key)
		}
	}
}
