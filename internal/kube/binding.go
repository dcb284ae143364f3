package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
)

const (
	// TokenBinding lets our tokens ask for a certificate, and nothing else.
	TokenBinding     = "installer:node-bootstrapper"
	bootstrapperRole = "system:node-bootstrapper"

	// controlPlaneTokenGroup is the second group of a control-plane host's token.
	controlPlaneTokenGroup = "system:bootstrappers:installer:control-plane"
)

// Binding gives a group of our tokens a role that Kubernetes or kubeadm defines.
type Binding struct {
	// Namespace is "" for a ClusterRoleBinding.
	Namespace, Name, Role, Group string
}

var tokenBinding = Binding{Name: TokenBinding, Role: bootstrapperRole, Group: csr.TokenGroup}

// ControlPlaneBindings let a control-plane host's token read what `kubeadm join` reads.
var ControlPlaneBindings = []Binding{
	{Name: "installer:get-nodes", Role: "kubeadm:get-nodes", Group: controlPlaneTokenGroup},
	{
		Namespace: Namespace, Name: "installer:kubeadm-config",
		Role: "kubeadm:nodes-kubeadm-config", Group: controlPlaneTokenGroup,
	},
	{
		Namespace: Namespace, Name: "installer:kubelet-config",
		Role: "kubeadm:kubelet-config", Group: controlPlaneTokenGroup,
	},
}

// HasTokenBinding reports whether our tokens may ask for certificates.
func (c *Client) HasTokenBinding(ctx context.Context) (bool, error) {
	return c.HasBinding(ctx, tokenBinding)
}

// EnsureTokenBinding lets them.
func (c *Client) EnsureTokenBinding(ctx context.Context) error {
	return c.EnsureBinding(ctx, tokenBinding)
}

func (b Binding) String() string { return b.roleKind() + "Binding " + b.Name }

func (b Binding) roleKind() string {
	if b.Namespace == "" {
		return "ClusterRole"
	}
	return "Role"
}

func (b Binding) subject() rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: b.Group}
}

// Object returns the binding as a RoleBinding, whose fields are those of a ClusterRoleBinding too.
func (b Binding) Object() *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: b.roleKind() + "Binding"},
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: b.Name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: b.roleKind(), Name: b.Role},
		Subjects:   []rbacv1.Subject{b.subject()},
	}
}

// HasBinding reports whether a binding is in force.
func (c *Client) HasBinding(ctx context.Context, b Binding) (bool, error) {
	stored, err := c.readBinding(ctx, b)
	return stored != nil && slices.Contains(stored.Subjects, b.subject()), err
}

// EnsureBinding creates or mends a binding.
func (c *Client) EnsureBinding(ctx context.Context, b Binding) error {
	return retryOnRace(func() error {
		stored, err := c.readBinding(ctx, b)
		switch {
		case err != nil, stored != nil && slices.Contains(stored.Subjects, b.subject()):
			return err
		case stored == nil:
			stored = b.Object()
		default:
			stored.Subjects = append(stored.Subjects, b.subject())
		}
		return c.write(ctx, "write "+b.String(), func(ctx context.Context) error { return c.writeBinding(ctx, stored) })
	})
}

func (c *Client) readBinding(ctx context.Context, b Binding) (*rbacv1.RoleBinding, error) {
	stored, err := find(ctx, c, "read "+b.String(), func(ctx context.Context) (*rbacv1.RoleBinding, error) {
		if b.Namespace != "" {
			return c.api.roleBindings(b.Namespace).Get(ctx, b.Name, metav1.GetOptions{})
		}
		clusterWide, err := c.api.clusterRoleBindings().Get(ctx, b.Name, metav1.GetOptions{})
		return (*rbacv1.RoleBinding)(clusterWide), err
	})
	if stored != nil && stored.RoleRef != b.Object().RoleRef {
		return nil, failure.New(failure.APIForbidden,
			fmt.Sprintf("%s would give our tokens the role %s, not %s", b, stored.RoleRef.Name, b.Role),
			fmt.Sprintf("delete it, and it is made anew: kubectl -n %s delete %s",
				Namespace, strings.ToLower(b.String())))
	}
	return stored, err
}

func (c *Client) writeBinding(ctx context.Context, binding *rbacv1.RoleBinding) (err error) {
	isNew := binding.ResourceVersion == ""
	switch {
	case binding.Namespace == "" && isNew:
		_, err = c.api.clusterRoleBindings().Create(ctx, (*rbacv1.ClusterRoleBinding)(binding), metav1.CreateOptions{})
	case binding.Namespace == "":
		_, err = c.api.clusterRoleBindings().Update(ctx, (*rbacv1.ClusterRoleBinding)(binding), metav1.UpdateOptions{})
	case isNew:
		_, err = c.api.roleBindings(binding.Namespace).Create(ctx, binding, metav1.CreateOptions{})
	default:
		_, err = c.api.roleBindings(binding.Namespace).Update(ctx, binding, metav1.UpdateOptions{})
	}
	return err
}
