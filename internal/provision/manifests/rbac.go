package manifests

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
)

func (r role) account() string { return "installer-" + r.name }

func serviceAccount(namespace, name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		// Only a pod that asks for the token gets it.
		AutomountServiceAccountToken: new(false),
	}
}

// grant returns the roles and bindings, all with one name, that give a subject the rights.
func grant(name string, subject rbacv1.Subject, rights []kube.Right) []any {
	byNamespace := map[string][]kube.Right{}
	for _, right := range rights {
		byNamespace[right.Namespace] = append(byNamespace[right.Namespace], right)
	}
	var objects []any
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		kind := "Role"
		if namespace == "" {
			kind = "ClusterRole"
		}
		// The cluster-wide kinds have the same fields as these.
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
		objects = append(objects,
			&rbacv1.Role{TypeMeta: rbacKind(kind), ObjectMeta: meta, Rules: rules(byNamespace[namespace])},
			&rbacv1.RoleBinding{
				TypeMeta: rbacKind(kind + "Binding"), ObjectMeta: meta,
				RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name},
				Subjects: []rbacv1.Subject{subject},
			})
	}
	return objects
}

// rules has one rule for each resource and name.
func rules(rights []kube.Right) []rbacv1.PolicyRule {
	var all []rbacv1.PolicyRule
	position := map[kube.Right]int{}
	for _, right := range rights {
		verb := right.Verb
		right.Verb = ""
		if _, seen := position[right]; !seen {
			position[right] = len(all)
			rule := rbacv1.PolicyRule{APIGroups: []string{right.Group}, Resources: []string{right.Resource}}
			if right.Name != "" {
				rule.ResourceNames = []string{right.Name}
			}
			all = append(all, rule)
		}
		if rule := &all[position[right]]; !slices.Contains(rule.Verbs, verb) {
			rule.Verbs = append(rule.Verbs, verb)
		}
	}
	return all
}

func rbacKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

func group(name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name}
}

// bootstrapBindings returns the bindings of the shared account and of our tokens, as the commands
// would make them. Made beforehand, they spare every role the right to bind.
func bootstrapBindings() (account, tokens *rbacv1.ClusterRoleBinding) {
	account = kube.AccountBinding(kube.Namespace)
	account.TypeMeta = rbacKind("ClusterRoleBinding")
	tokens = account.DeepCopy()
	tokens.Name, tokens.Subjects = kube.TokenBinding, []rbacv1.Subject{group(csr.TokenGroup)}
	return account, tokens
}
