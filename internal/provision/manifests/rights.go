package manifests

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/installer/installer/internal/kube"
)

// This file is the table of rights. A new call to the API in internal/kube needs a line here;
// e2e/selfjoin runs each command with no more than its role.

// role is a service account, installer-NAME, and what it may do.
type role struct {
	name    string
	purpose string
	// commands are those that it is printed for.
	commands []string
	rights   []kube.Right
	// readsNodeConfig adds the ConfigMap named by --node-config.
	readsNodeConfig bool
	// holdsLease adds the Lease that the replicas of approve --watch share.
	holdsLease bool
}

const renewalsRole, planRole = "renewals", "plan"

var roles = []role{
	{
		name: "join", purpose: "installer join", commands: []string{"join"}, readsNodeConfig: true,
		rights: slices.Concat(toWatch, toReview, toVerify, toConfigure, toMark, toRevoke, kube.RightsToMint,
			kube.RightsToReadBinding, toCheckTokens, toHold("installer-rollout"), toJoinControlPlane, toReplace,
			toSeeControlPlane, toTest, kube.RightsToForget),
	},
	{
		name: "approve", purpose: "installer approve", commands: []string{"approve"},
		rights: slices.Concat(toWatch, toReview, toReviewTokens, toVerify, toMark, toKeepPools),
	},
	{
		name: "approve-watch", purpose: "installer approve --watch, which never calls a kubelet",
		commands: []string{"approve"},
		rights:   slices.Concat(toWatch, toReview, toReviewTokens, toMark, toKeepPools), holdsLease: true,
	},
	{
		name:            renewalsRole,
		purpose:         "join or approve for renewals alone: no right to Secrets, and none to change a Node",
		readsNodeConfig: true,
		rights:          slices.Concat(toWatch, toReview, toVerify, toConfigure, toSeeControlPlane),
		holdsLease:      true,
	},
	{
		name: planRole, purpose: "installer join --check: no right to change anything, and none to Secrets or kubelets",
		readsNodeConfig: true,
		rights: slices.Concat(toWatch, toListServices, toHearHeartbeats, toConfigure, toSeeControlPlane, toSeePods,
			kube.RightsToReadBinding, toRead(kube.ControlPlaneBindings), toReplace,
			everywhere("storage.k8s.io", "volumeattachments", "list"),
			everywhere("policy", "poddisruptionbudgets", "list")),
	},
	{
		name: "status", purpose: "installer status", commands: []string{"status"},
		rights: slices.Concat(toWatch, toVerify, toSeeControlPlane),
	},
	{
		name: "leave", purpose: "installer leave", commands: []string{"leave"},
		rights: slices.Concat(toWatch, toVerify, toRevoke, kube.RightsToRemove,
			kube.RightsToRecord, kube.RightsToForget, toHold("installer-etcd"),
			everywhere("policy", "poddisruptionbudgets", "list")),
	},
	{
		name: "maintain", purpose: "installer maintain and installer upgrade",
		commands:        []string{"maintain", "upgrade"},
		readsNodeConfig: true,
		rights: slices.Concat(toWatch, toReview, toVerify, toConfigure, toMark, toHold("installer-rollout"),
			toSeeControlPlane, toTest, kube.RightsToDrain, everywhere("policy", "poddisruptionbudgets", "list")),
	},
	{
		name: "kubeconfig", purpose: "installer kubeconfig", commands: []string{"kubeconfig"},
		rights: slices.Concat(toIdentify, toHandOut, toCheckTokens),
	},
	{
		name: "render", purpose: "installer render", commands: []string{"render"}, readsNodeConfig: true,
		rights: slices.Concat(toIdentify, toHandOut, toConfigure, toCheckTokens),
	},
	{
		name: "serve", purpose: "installer serve", commands: []string{"serve"}, readsNodeConfig: true,
		rights: slices.Concat(toIdentify, toHandOut, toConfigure, inSystem("", "secrets", "get")),
	},
}

const (
	certificates = "certificates.k8s.io"
	coordination = "coordination.k8s.io"
)

// What the roles are made of. A record's name is its node's, so those ConfigMaps can't be listed by name.
var (
	toIdentify = slices.Concat(
		named("kube-public", "", "configmaps", "cluster-info", "get"),
		inSystem("", "configmaps", "get"))
	toWatch = slices.Concat(toIdentify,
		everywhere("", "nodes", "get", "list", "watch"),
		everywhere(certificates, "certificatesigningrequests", "list", "watch"),
		inSystem("", "configmaps", "list", "watch"))
	// A Service's address is never a node's.
	toListServices   = everywhere("", "services", "list")
	toReview         = slices.Concat(kube.RightsToApprove, toListServices)
	toHearHeartbeats = named("kube-node-lease", coordination, "leases", "", "get")
	toReviewTokens   = inSystem("", "secrets", "get", "list")
	toVerify         = kube.RightsToVerify
	toMark           = slices.Concat(kube.RightsToMark, kube.RightsToRecord)
	// The controller-manager and the scheduler are judged by their pods and their Leases.
	toSeeControlPlane = slices.Concat(inSystem("", "pods", "list"), inSystem(coordination, "leases", "list"))
	// A node's other pods show whether its CNI is still starting, and whether a restart has ended any.
	toSeePods = everywhere("", "pods", "list")
	toTest    = slices.Concat(kube.RightsToTest, inSystem("", "pods", "watch"), inSystem("", "events", "list", "watch"),
		toSeePods)
	// The default kubelet config takes its DNS address from one of these.
	toConfigure = slices.Concat(
		named(kube.Namespace, "", "services", "kube-dns", "get"),
		named(kube.Namespace, "", "services", "coredns", "get"))
	toRevoke = slices.Concat(inSystem("", "secrets", "list", "delete"),
		everywhere(certificates, "certificatesigningrequests", "delete"))
	// A control-plane join deletes the Node that a wiped host, or a failed try, has left.
	toJoinControlPlane = slices.Concat(toHold("installer-etcd"),
		toRead(kube.ControlPlaneBindings), everywhere("", "nodes", "delete"))
	// A new machine may not take the name of one that holds local volumes.
	toReplace = everywhere("", "persistentvolumes", "list")
	// A member expires if its heartbeat has stopped, unless it holds local volumes.
	toKeepPools = slices.Concat(kube.RightsToForget, toReplace, everywhere("", "nodes", "delete"), toHearHeartbeats)
	// This asks whether the cluster would approve any name for our tokens.
	toCheckTokens = everywhere("authorization.k8s.io", "subjectaccessreviews", "create")
	toHandOut     = slices.Concat(kube.RightsToReadBinding,
		everywhere("", "nodes", "get"), toHearHeartbeats,
		inSystem("", "secrets", "create"),
		named(kube.Namespace, "", "serviceaccounts/token", kube.BootstrapAccount, "create"))
)

// toHold is for a Lease. RBAC can't restrict creation by name.
func toHold(lease string) []kube.Right {
	return slices.Concat(inSystem(coordination, "leases", "create"),
		named(kube.Namespace, coordination, "leases", lease, "get", "update"))
}

func toRead(bindings []kube.Binding) []kube.Right {
	var rights []kube.Right
	for _, binding := range bindings {
		resource := strings.ToLower(binding.Object().Kind) + "s"
		rights = append(rights, named(binding.Namespace, rbacv1.GroupName, resource, binding.Name, "get")...)
	}
	return rights
}

func everywhere(group, resource string, verbs ...string) []kube.Right {
	return named("", group, resource, "", verbs...)
}

func inSystem(group, resource string, verbs ...string) []kube.Right {
	return named(kube.Namespace, group, resource, "", verbs...)
}

func named(namespace, group, resource, name string, verbs ...string) []kube.Right {
	var rights []kube.Right
	for _, verb := range verbs {
		rights = append(rights,
			kube.Right{Verb: verb, Group: group, Resource: resource, Namespace: namespace, Name: name})
	}
	return rights
}
