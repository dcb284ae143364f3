package kube

import (
	"context"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	certsv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// api is a typed client for the kinds that we use. client-go's own links every API group, which
// doubles the binary and the time that it takes to start.
type api struct {
	http       *http.Client
	parameters runtime.ParameterCodec

	core, authorization, certificates, coordination, policy, rbac, storage *rest.RESTClient
}

func newAPI(config *rest.Config) (*api, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, authenticationv1.AddToScheme, authorizationv1.AddToScheme,
		certsv1.AddToScheme, coordinationv1.AddToScheme, policyv1.AddToScheme,
		rbacv1.AddToScheme, storagev1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	a := &api{http: connection, parameters: runtime.NewParameterCodec(scheme)}
	codecs := serializer.NewCodecFactory(scheme).WithoutConversion()
	for client, group := range map[**rest.RESTClient]schema.GroupVersion{
		&a.core:          corev1.SchemeGroupVersion,
		&a.authorization: authorizationv1.SchemeGroupVersion,
		&a.certificates:  certsv1.SchemeGroupVersion,
		&a.coordination:  coordinationv1.SchemeGroupVersion,
		&a.policy:        policyv1.SchemeGroupVersion,
		&a.rbac:          rbacv1.SchemeGroupVersion,
		&a.storage:       storagev1.SchemeGroupVersion,
	} {
		own := *config
		own.GroupVersion, own.APIPath, own.NegotiatedSerializer = &group, apiPath(group), codecs
		if *client, err = rest.RESTClientForConfigAndClient(&own, connection); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func apiPath(group schema.GroupVersion) string {
	if group.Group == "" {
		return "/api"
	}
	return "/apis"
}

type objectOf[T any] interface {
	*T
	apiObject
}

type listOfKind[L any] interface {
	*L
	runtime.Object
}

type apiObject interface {
	runtime.Object
	metav1.Object
}

// typed is the client of one kind, T, whose list is L.
type typed[T apiObject, L runtime.Object] = gentype.ClientWithList[T, L]

func kind[T, L any, PT objectOf[T], PL listOfKind[L]](
	a *api, client rest.Interface, namespace, resource string,
) *typed[PT, PL] {
	return gentype.NewClientWithList(resource, client, a.parameters, namespace,
		func() PT { return new(T) }, func() PL { return new(L) })
}

func (a *api) nodes() *typed[*corev1.Node, *corev1.NodeList] {
	return kind[corev1.Node, corev1.NodeList](a, a.core, "", "nodes")
}

func (a *api) configMaps(namespace string) *typed[*corev1.ConfigMap, *corev1.ConfigMapList] {
	return kind[corev1.ConfigMap, corev1.ConfigMapList](a, a.core, namespace, "configmaps")
}

func (a *api) secrets(namespace string) *typed[*corev1.Secret, *corev1.SecretList] {
	return kind[corev1.Secret, corev1.SecretList](a, a.core, namespace, "secrets")
}

func (a *api) pods(namespace string) *typed[*corev1.Pod, *corev1.PodList] {
	return kind[corev1.Pod, corev1.PodList](a, a.core, namespace, "pods")
}

func (a *api) events(namespace string) *typed[*corev1.Event, *corev1.EventList] {
	return kind[corev1.Event, corev1.EventList](a, a.core, namespace, "events")
}

func (a *api) services(namespace string) *typed[*corev1.Service, *corev1.ServiceList] {
	return kind[corev1.Service, corev1.ServiceList](a, a.core, namespace, "services")
}

func (a *api) serviceAccounts(namespace string) *typed[*corev1.ServiceAccount, *corev1.ServiceAccountList] {
	return kind[corev1.ServiceAccount, corev1.ServiceAccountList](a, a.core, namespace, "serviceaccounts")
}

func (a *api) volumes() *typed[*corev1.PersistentVolume, *corev1.PersistentVolumeList] {
	return kind[corev1.PersistentVolume, corev1.PersistentVolumeList](a, a.core, "", "persistentvolumes")
}

func (a *api) attachments() *typed[*storagev1.VolumeAttachment, *storagev1.VolumeAttachmentList] {
	return kind[storagev1.VolumeAttachment, storagev1.VolumeAttachmentList](a, a.storage, "", "volumeattachments")
}

func (a *api) csrs() *typed[*certsv1.CertificateSigningRequest, *certsv1.CertificateSigningRequestList] {
	return kind[certsv1.CertificateSigningRequest, certsv1.CertificateSigningRequestList](
		a, a.certificates, "", "certificatesigningrequests")
}

func (a *api) leases(namespace string) *typed[*coordinationv1.Lease, *coordinationv1.LeaseList] {
	return kind[coordinationv1.Lease, coordinationv1.LeaseList](a, a.coordination, namespace, "leases")
}

func (a *api) budgets(namespace string) *typed[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList] {
	return kind[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList](
		a, a.policy, namespace, "poddisruptionbudgets")
}

func (a *api) roleBindings(namespace string) *typed[*rbacv1.RoleBinding, *rbacv1.RoleBindingList] {
	return kind[rbacv1.RoleBinding, rbacv1.RoleBindingList](a, a.rbac, namespace, "rolebindings")
}

func (a *api) clusterRoleBindings() *typed[*rbacv1.ClusterRoleBinding, *rbacv1.ClusterRoleBindingList] {
	return kind[rbacv1.ClusterRoleBinding, rbacv1.ClusterRoleBindingList](a, a.rbac, "", "clusterrolebindings")
}

// exchange sends an object, and returns the API's answer of the same kind.
func exchange[T any, PT objectOf[T]](ctx context.Context, request *rest.Request, object PT) (PT, error) {
	answer := PT(new(T))
	return answer, request.Body(object).Do(ctx).Into(answer)
}
