package plan

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func decode[T any](t *testing.T, text string) (object T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		t.Fatal(text, err)
	}
	return object
}

func TestPodLosses(t *testing.T) {
	const (
		owned    = "ownerReferences: [{kind: ReplicaSet, controller: true}]"
		emptyDir = "spec: {volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {medium: Memory}}, " +
			"{name: c, configMap: {}}]}"
		data = "--delete-emptydir-data"
		pods = "--delete-unmanaged-pods"
	)
	for _, c := range []struct {
		metadata, rest string
		consent        Consent
		want           []string
	}{
		{metadata: owned},
		{metadata: "", want: []string{pods}},
		{metadata: "ownerReferences: [{kind: ConfigMap}]", want: []string{pods}},
		{metadata: owned, rest: emptyDir, want: []string{"(a, b)"}},
		{metadata: owned, rest: "spec: {volumes: [{name: a, ephemeral: {}}]}", want: []string{data}},
		{rest: emptyDir, want: []string{data, pods}},
		{rest: emptyDir, consent: Consent{EmptyDirData: true, LocalVolumes: true}, want: []string{pods}},
		{rest: emptyDir, consent: Consent{UnmanagedPods: true, LocalVolumes: true}, want: []string{data}},
		{rest: emptyDir + ", status: {phase: Pending}", want: []string{data, pods}},
		{rest: emptyDir + ", status: {phase: Succeeded}"},
		{rest: emptyDir + ", status: {phase: Failed}"},
		{metadata: "deletionTimestamp: '2026-01-01T00:00:00Z'", rest: emptyDir},
		{metadata: "annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'}", rest: emptyDir},
		{metadata: "annotations: {safe-to-evict: 'true'}", rest: emptyDir},
		{metadata: "annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}", rest: emptyDir,
			want: []string{data, pods}},
		{metadata: owned + ", annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: 'a, x'}",
			rest: emptyDir, want: []string{"(b)"}},
	} {
		text := fmt.Sprintf("{metadata: {name: p, %s}, %s}", c.metadata, c.rest)
		refusals := podLosses([]corev1.Pod{decode[corev1.Pod](t, text)}, c.consent)
		if len(refusals) != len(c.want) {
			t.Errorf("%s with %+v: %v, want %q", text, c.consent, refusals, c.want)
			continue
		}
		for i, refusal := range refusals {
			if !strings.Contains(refusal.Message+refusal.Hint, c.want[i]) {
				t.Errorf("%s: %+v, want %q", text, refusal, c.want[i])
			}
		}
	}
}

func TestLivesOnlyOn(t *testing.T) {
	node := decode[*corev1.Node](t,
		"metadata: {name: n1, labels: {kubernetes.io/hostname: host1, lvm/node: n1, zone: a, rack: r}}")
	staying := []*corev1.Node{decode[*corev1.Node](t,
		"metadata: {name: n2, labels: {kubernetes.io/hostname: host2, rack: r}}")}
	user := []corev1.Pod{decode[corev1.Pod](t,
		"{metadata: {namespace: ns}, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}")}
	on := func(key, values string) string {
		return fmt.Sprintf(", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: "+
			"[{key: %s, operator: In, values: [%s]}]}]}}", key, values)
	}
	const local, hostPath, csi = "local: {path: /d}", "hostPath: {path: /d}", "csi: {driver: d, volumeHandle: h}"
	for _, c := range []struct {
		spec string
		pods []corev1.Pod
		want bool
	}{
		{spec: local + on("kubernetes.io/hostname", "host1"), want: true},
		{spec: local + on("kubernetes.io/hostname", "host2")},
		{spec: local + on("zone", "a"), want: true},
		{spec: local + on("rack", "r")},
		{spec: local + on("rack", "r"), pods: user, want: true},
		{spec: hostPath +
			", nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: " +
			"[{key: metadata.name, operator: In, values: [n1]}]}]}}", want: true},
		{spec: hostPath},
		{spec: hostPath, pods: user, want: true},
		{spec: csi, pods: user},
		{spec: csi + on("zone", "a"), pods: user},
		{spec: csi + on("lvm/node", "n1"), want: true},
		{spec: csi + on("kubernetes.io/hostname", "host1, host2"), pods: user}, // it is replicated
	} {
		volume := decode[corev1.PersistentVolume](t,
			"{metadata: {name: disk}, spec: {claimRef: {namespace: ns, name: data}, "+c.spec+"}}")
		if got := livesOnlyOn(volume, node, c.pods, staying); got != c.want {
			t.Errorf("%s, with %d pods: %t", c.spec, len(c.pods), got)
		}
	}
}
