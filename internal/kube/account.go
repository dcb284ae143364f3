package kube

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	certsv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// BootstrapAccount is the name of the service account that hosts share to ask for a certificate.
const BootstrapAccount = "node-bootstrapper"

// AccountBinding returns the binding that lets a namespace's BootstrapAccount ask for a
// certificate and read it back, and nothing else.
func AccountBinding(namespace string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: TokenBinding + ":" + namespace},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: bootstrapperRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: BootstrapAccount}},
	}
}

// AccountToken mints a token for a service account. The server may give it less time than ttl.
func (c *Client) AccountToken(
	ctx context.Context, namespace, account string, ttl time.Duration,
) (token string, expires time.Time, err error) {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(ttl.Seconds()))},
	}
	answer, err := fetch(ctx, c, fmt.Sprintf("mint a token for the service account %s/%s", namespace, account),
		func(ctx context.Context) (*authenticationv1.TokenRequest, error) {
			post := c.api.core.Post().Namespace(namespace).Resource("serviceaccounts").Name(account)
			return exchange(ctx, post.SubResource("token"), request)
		})
	if err != nil {
		return "", time.Time{}, err
	}
	return answer.Status.Token, answer.Status.ExpirationTimestamp.Time, nil
}

// CreateBootstrapAccount creates a namespace's BootstrapAccount, unless it is there.
func (c *Client) CreateBootstrapAccount(ctx context.Context, namespace string) error {
	account := &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Name: BootstrapAccount}, AutomountServiceAccountToken: new(false),
	}
	doing := fmt.Sprintf("create the service account %s/%s", namespace, BootstrapAccount)
	return ignoreExists(c.write(ctx, doing, func(ctx context.Context) error {
		_, err := c.api.serviceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{})
		return err
	}))
}

// BindBootstrapAccount creates AccountBinding, unless it is there.
func (c *Client) BindBootstrapAccount(ctx context.Context, namespace string) error {
	binding := AccountBinding(namespace)
	return ignoreExists(c.write(ctx, "create ClusterRoleBinding "+binding.Name, func(ctx context.Context) error {
		_, err := c.api.clusterRoleBindings().Create(ctx, binding, metav1.CreateOptions{})
		return err
	}))
}

// TokenMayRequest reports whether the bearer of a token may ask for a certificate. It asks as the
// bearer, which takes no right of ours.
func (c *Client) TokenMayRequest(ctx context.Context, token string) (bool, error) {
	config := rest.AnonymousClientConfig(c.config)
	config.BearerToken, config.Transport = token, c.config.Transport
	api, err := newAPI(config)
	if err != nil {
		return false, err
	}
	bearer := &Client{connection: &connection{api: api, config: config, log: c.log}, dryRun: c.dryRun}
	return bearer.may(ctx, Right{Verb: "create", Group: certsv1.GroupName, Resource: "certificatesigningrequests"})
}

func ignoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
