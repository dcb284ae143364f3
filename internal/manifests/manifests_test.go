package manifests

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
)

// objects renders, and decodes as strictly as the API does.
func objects(t *testing.T, o Options) []runtime.Object {
	t.Helper()
	o.Namespace, o.Schedule = "no", "*/5 * * * *" // YAML would take these for a boolean and an alias
	text, err := Render(o)
	if err != nil {
		t.Fatal(err)
	}
	var all []runtime.Object
	for _, document := range strings.Split("\n"+text, "\n---\n")[1:] {
		object, _, err := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer().Decode([]byte(document), nil, nil)
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		all = append(all, object)
	}
	return all
}

func rulesOf(all []runtime.Object) (rules []rbacv1.PolicyRule) {
	for _, object := range all {
		switch role := object.(type) {
		case *rbacv1.Role:
			rules = append(rules, role.Rules...)
		case *rbacv1.ClusterRole:
			rules = append(rules, role.Rules...)
		}
	}
	return rules
}

func TestWorkloads(t *testing.T) {
	for command := range workloadRoles {
		var pod corev1.PodSpec
		var accounts []string
		for _, object := range objects(t, Options{Command: command, Image: "example.com/i:1", Args: []string{"-e", "a: \"$(HOME)\"\n--- #"}}) {
			switch object := object.(type) {
			case *appsv1.Deployment:
				pod = object.Spec.Template.Spec
			case *batchv1.CronJob:
				pod = object.Spec.JobTemplate.Spec.Template.Spec
			case *corev1.ServiceAccount:
				accounts = append(accounts, object.Name)
			}
		}
		container := pod.Containers[0]
		if args := container.Args; args[0] != command || args[len(args)-1] != "a: \"$$(HOME)\"\n--- #" {
			t.Errorf("%s: the arguments are %q", command, args)
		}
		if !slices.Contains(accounts, pod.ServiceAccountName) || !*pod.SecurityContext.RunAsNonRoot || !*container.SecurityContext.ReadOnlyRootFilesystem {
			t.Errorf("%s: the pod lacks its account, or is not confined", command)
		}
	}
}

func TestWhatRolesMayNotDo(t *testing.T) {
	for _, c := range []struct {
		options Options
		never   []string
	}{
		{Options{RBACOnly: true}, []string{"*", "bind", "escalate", "impersonate", "pods/exec"}},
		{Options{Command: "join", RenewalsOnly: true, Image: "i"}, []string{"secrets", "patch", "delete"}},
		{Options{Command: "approve", Image: "i"}, []string{"nodes/proxy", "delete"}},
		{Options{Command: "status", RBACOnly: true}, []string{"secrets", "create", "update", "patch", "delete", "approve"}},
		{Options{Command: "serve", Image: "i"}, []string{"approve", "list", "nodes/proxy"}},
	} {
		rules := rulesOf(objects(t, c.options))
		if len(rules) == 0 {
			t.Errorf("%+v gives no rules", c.options)
		}
		for _, rule := range rules {
			if words := slices.Concat(rule.Verbs, rule.Resources); slices.ContainsFunc(words, func(word string) bool { return slices.Contains(c.never, word) }) {
				t.Errorf("%+v grants %v", c.options, words)
			}
		}
	}
}

func TestNodesReadOnlyTheNodeConfig(t *testing.T) {
	var granted []string
	for _, rule := range rulesOf(objects(t, Options{Command: "bootstrap", RBACOnly: true, NodeConfig: "infra/workers"})) {
		granted = append(granted, strings.Join(slices.Concat(rule.Verbs, rule.Resources, rule.ResourceNames), " "))
	}
	if want := []string{"get configmaps kubelet-config", "get configmaps workers"}; !slices.Equal(granted, want) {
		t.Errorf("got %q, want %q", granted, want)
	}
}
