package kube

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/base/problem"
	"github.com/installer/installer/internal/base/textfile"
	"github.com/installer/installer/internal/model/stream"
)

// kindTimeout is how long to wait for the API to serve a kind, as an earlier manifest may just have defined it.
const kindTimeout = 15 * time.Second

// ReadManifests reads the objects in YAML or JSON files. Its error is a *problem.List.
func ReadManifests(paths []string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	var problems problem.List
	for _, path := range paths {
		text, err := textfile.Read(path)
		problems.Add(err)
		before := len(objects)
		for _, document := range stream.Split(text) {
			found, err := parseManifest(document.Text)
			if err := cmp.Or(document.Err, err); err != nil {
				problems.Addf(path, document.Line, "%v", err)
			}
			objects = append(objects, found...)
		}
		if len(objects) == before && problems.Err() == nil {
			problems.Addf(path, 0, "it holds no Kubernetes object")
		}
	}
	return objects, problems.Err()
}

func parseManifest(document []byte) (objects []*unstructured.Unstructured, err error) {
	text, err := yaml.YAMLToJSON(document)
	if err != nil || string(text) == "null" {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	if object.UnmarshalJSON(text) != nil || object.GetAPIVersion() == "" { // its error would quote a Secret
		return nil, fmt.Errorf("expected a Kubernetes object, with apiVersion and kind")
	}
	add := func(item runtime.Object) error {
		one := item.(*unstructured.Unstructured)
		if objects = append(objects, one); one.GetName() == "" {
			return fmt.Errorf("this %s has no metadata.name", one.GetKind())
		}
		return nil
	}
	if object.IsList() {
		err = object.EachListItem(add)
	} else {
		err = add(object)
	}
	return objects, err
}

// Apply applies objects in order, server-side, and says which it changed, or in a dry run would.
// An object that is already as it should be is not written, and none is if any has a conflict.
// force takes over the fields that another manager has set to other values.
func (c *Client) Apply(
	ctx context.Context, objects []*unstructured.Unstructured, force bool,
) (changes []string, err error) {
	client, err := dynamic.NewForConfigAndClient(dynamic.ConfigFor(c.config), c.api.http)
	if err != nil {
		return nil, err
	}
	trial := applier{Client: c, dynamic: client, check: true, force: force}
	var conflicts []string
	for _, object := range objects {
		// Look only for conflicts. Applying an earlier object may cure any other error; if not, it recurs below.
		_, err := trial.apply(ctx, object.DeepCopy(), describe(object))
		if apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
			conflicts = append(conflicts, err.Error())
		}
	}
	if len(conflicts) > 0 {
		return nil, failure.New(failure.TaskFailed, strings.Join(conflicts, "\n"),
			"nothing was applied; take those fields out of the manifests, or take them over with --force-conflicts")
	}
	a := applier{Client: c, dynamic: client, check: c.dryRun, force: force}
	for _, object := range objects {
		what := describe(object)
		changed, err := a.apply(ctx, object, what)
		if err != nil {
			return changes, err
		}
		if changed {
			changes = append(changes, "apply "+what)
		}
	}
	return changes, nil
}

func describe(object *unstructured.Unstructured) string {
	return strings.ToLower(object.GetKind()) + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}

type applier struct {
	*Client
	dynamic      dynamic.Interface
	check, force bool
}

func (a applier) apply(ctx context.Context, object *unstructured.Unstructured, what string) (changed bool, err error) {
	resource, err := a.resourceOf(ctx, object, what)
	if err != nil {
		if a.check && meta.IsNoMatchError(err) {
			return true, nil
		}
		return false, err
	}
	send := func(dryRun ...string) (*unstructured.Unstructured, error) {
		return fetch(ctx, a.Client, "apply "+what, func(ctx context.Context) (*unstructured.Unstructured, error) {
			return resource.Apply(ctx, object.GetName(), object,
				metav1.ApplyOptions{FieldManager: "installer", Force: a.force, DryRun: dryRun})
		})
	}
	live, err := find(ctx, a.Client, "read "+what, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return resource.Get(ctx, object.GetName(), metav1.GetOptions{})
	})
	if err != nil {
		return false, err
	}
	if live != nil {
		would, err := send(metav1.DryRunAll)
		if err != nil && !apierrors.IsNotFound(err) || err == nil && sameContent(live, would) {
			return false, err
		}
	}
	if !a.check {
		_, err = send()
	}
	return err == nil, err
}

// resourceOf asks the API which resource holds an object's kind.
func (a applier) resourceOf(
	ctx context.Context, object *unstructured.Unstructured, what string,
) (dynamic.ResourceInterface, error) {
	kind := object.GroupVersionKind()
	for deadline := time.Now().Add(kindTimeout); ; time.Sleep(250 * time.Millisecond) {
		var served metav1.APIResourceList
		err := a.do(ctx, "apply "+what, func(ctx context.Context) error {
			return a.api.core.Get().AbsPath(apiPath(kind.GroupVersion()), kind.Group, kind.Version).
				SetHeader("Accept", "application/json").Do(ctx).Into(&served)
		})
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		for _, resource := range served.APIResources {
			if resource.Kind != kind.Kind || strings.Contains(resource.Name, "/") {
				continue
			}
			if !resource.Namespaced {
				object.SetNamespace("")
			} else if object.GetNamespace() == "" {
				object.SetNamespace(metav1.NamespaceDefault)
			}
			return a.dynamic.Resource(kind.GroupVersion().WithResource(resource.Name)).
				Namespace(object.GetNamespace()), nil
		}
		if a.check || time.Now().After(deadline) {
			return nil, fmt.Errorf("cannot apply %s: %w",
				what, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}})
		}
	}
}

// sameContent leaves out what controllers may change between the two readings.
func sameContent(a, b *unstructured.Unstructured) bool {
	for _, object := range []*unstructured.Unstructured{a, b} {
		object.SetManagedFields(nil)
		object.SetResourceVersion("")
		delete(object.Object, "status")
	}
	return equality.Semantic.DeepEqual(a, b)
}
