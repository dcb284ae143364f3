package kubetest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	certsv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// pageSize is far below any client's limit, so that a few objects fill several pages.
const pageSize = 2

var scheme = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(authorizationv1.AddToScheme, certsv1.AddToScheme, coordinationv1.AddToScheme,
		corev1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme, storagev1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
}()

// Object is a typed Kubernetes object, such as a *corev1.Node.
type Object interface {
	runtime.Object
	metav1.Object
}

// API is an API server in memory. It has resourceVersions, conflicts, pages and watches, but no
// controllers: the test plays those with Put and Delete. It opens no socket, so it works under
// testing/synctest, where waiting takes no real time.
type API struct {
	t testing.TB

	mu      sync.Mutex
	objects map[key]Object // never changed in place
	// history holds every change. The nth has the resourceVersion n.
	history []event
	// compacted is the oldest resourceVersion that a watch may start from.
	compacted int
	// changed is closed and replaced at each change, and closing at each CloseWatches.
	changed, closing chan struct{}
}

type key struct{ resource, namespace, name string }

func (k key) String() string { return k.namespace + "/" + k.name }

type event struct {
	Type   watch.EventType `json:"type"`
	Object Object          `json:"object"`
}

// New returns an API that holds the objects.
func New(t testing.TB, objects ...Object) *API {
	a := &API{t: t, objects: map[key]Object{}, changed: make(chan struct{}), closing: make(chan struct{})}
	a.Put(objects...)
	return a
}

// Put creates or replaces objects, whatever their resourceVersions. One with no UID keeps that of
// the object that it replaces, or is given a new one.
func (a *API) Put(objects ...Object) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, object := range objects {
		a.store(object)
	}
}

// Delete removes the object with the same kind, namespace and name.
func (a *API) Delete(object Object) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.remove(keyOf(object))
}

// Get returns a copy of the stored object with the same kind, namespace and name, or nil.
func Get[T Object](a *API, like T) (stored T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if object := a.objects[keyOf(like)]; object != nil {
		stored = clone(object).(T)
	}
	return stored
}

// CloseWatches ends every open watch, as a real server does every few minutes.
func (a *API) CloseWatches() {
	a.mu.Lock()
	defer a.mu.Unlock()
	broadcast(&a.closing)
}

// Compact makes a watch that starts before the latest change answer 410 Gone.
func (a *API) Compact() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.compacted = len(a.history)
}

func broadcast(signal *chan struct{}) {
	close(*signal)
	*signal = make(chan struct{})
}

func clone(object Object) Object { return object.DeepCopyObject().(Object) }

func kindOf(object Object) schema.GroupVersionKind {
	kinds, _, err := scheme.ObjectKinds(object)
	utilruntime.Must(err)
	return kinds[0]
}

func keyOf(object Object) key {
	resource, _ := meta.UnsafeGuessKindToResource(kindOf(object))
	return key{resource.Resource, object.GetNamespace(), object.GetName()}
}

// The methods below need a.mu.

func (a *API) store(object Object) Object {
	object = clone(object)
	object.GetObjectKind().SetGroupVersionKind(kindOf(object))
	change, uid, created := watch.Added, types.UID(fmt.Sprint("uid-", len(a.history))), metav1.Now()
	if old := a.objects[keyOf(object)]; old != nil {
		change, uid, created = watch.Modified, old.GetUID(), old.GetCreationTimestamp()
	}
	if object.GetUID() == "" {
		object.SetUID(uid)
	}
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(created)
	}
	if secret, ok := object.(*corev1.Secret); ok && secret.StringData != nil {
		secret.Data = map[string][]byte{}
		for name, text := range secret.StringData {
			secret.Data[name] = []byte(text)
		}
		secret.StringData = nil
	}
	a.objects[keyOf(object)] = object
	a.publish(change, object)
	return object
}

func (a *API) remove(k key) {
	if old := a.objects[k]; old != nil {
		delete(a.objects, k)
		a.publish(watch.Deleted, clone(old))
	}
}

func (a *API) publish(change watch.EventType, object Object) {
	a.history = append(a.history, event{change, object})
	object.SetResourceVersion(strconv.Itoa(len(a.history)))
	broadcast(&a.changed)
}

// answer carries out any request but a watch.
func (a *API) answer(r Request) (any, error) {
	resource, subresource, _ := strings.Cut(r.Resource, "/")
	k, kind := key{resource, r.Namespace, r.Name}, schema.GroupResource{Resource: resource}
	stored := a.objects[k]
	conflict := apierrors.NewConflict(kind, r.Name, errors.New("the object has been modified"))
	switch {
	case r.Verb == "list":
		return a.page(r), nil
	case r.Verb == "create" && subresource == "":
		if stored != nil {
			return nil, apierrors.NewAlreadyExists(kind, r.Name)
		}
		r.Body.(Object).SetNamespace(r.Namespace)
		return a.store(r.Body.(Object)), nil
	case stored == nil:
		return nil, apierrors.NewNotFound(kind, r.Name)
	case r.Verb == "get":
		return stored, nil
	case r.Verb == "update":
		if version := r.Body.(Object).GetResourceVersion(); version != "" && version != stored.GetResourceVersion() {
			return nil, conflict
		}
		return a.store(r.Body.(Object)), nil
	case r.Verb == "delete":
		if !meets(stored, r.Body.(*metav1.DeleteOptions)) {
			return nil, conflict
		}
		a.remove(k)
		return stored, nil
	case subresource == "eviction": // the pod stays, terminating, until the test deletes it as its kubelet would
		if !meets(stored, r.Body.(*policyv1.Eviction).DeleteOptions) {
			return nil, conflict
		}
		pod := clone(stored)
		pod.SetDeletionTimestamp(new(metav1.Now()))
		return a.store(pod), nil
	}
	return nil, apierrors.NewMethodNotSupported(kind, r.Verb)
}

func meets(object Object, options *metav1.DeleteOptions) bool {
	if options == nil || options.Preconditions == nil || options.Preconditions.UID == nil {
		return true
	}
	return *options.Preconditions.UID == object.GetUID()
}

type list struct {
	metav1.ListMeta `json:"metadata"`
	Items           []Object `json:"items"`
}

// page answers a list. Its continue token is the first page's resourceVersion, and the last key sent.
func (a *API) page(r Request) list {
	version, after, continued := strings.Cut(r.query.Get("continue"), " ")
	if !continued {
		version = strconv.Itoa(len(a.history))
	}
	page := list{ListMeta: metav1.ListMeta{ResourceVersion: version}}
	byName := func(a, b key) int { return strings.Compare(a.String(), b.String()) }
	for _, k := range slices.SortedFunc(maps.Keys(a.objects), byName) {
		if k.String() <= after || !r.selects(a.objects[k]) {
			continue
		}
		if r.query.Has("limit") && len(page.Items) == pageSize {
			page.Continue = version + " " + keyOf(page.Items[pageSize-1]).String()
			break
		}
		page.Items = append(page.Items, a.objects[k])
	}
	return page
}
