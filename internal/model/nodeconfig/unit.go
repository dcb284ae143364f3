package nodeconfig

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ReservedFlags are the kubelet flags that kubelet_extra_args may not set, and what to do instead.
var ReservedFlags = map[string]string{
	"hostname-override":    "set node_name",
	"node-ip":              "set node_ip",
	"register-with-taints": "set node_taints",
	"config":               "set kubelet_config",
	"config-dir":           "set kubelet_config",
	"kubeconfig":           "it stays at kubeadm's path",
	"bootstrap-kubeconfig": "it stays at kubeadm's path",
	"cert-dir":             "it stays at kubeadm's path",
}

// unit returns the systemd drop-in. It spells out the command line, because an empty
// KUBELET_EXTRA_ARGS in /etc/default/kubelet would beat any Environment= of ours. Our flags come
// last, so that the kubelet's name can't differ from the one that its token is for.
func unit(node Node) []byte {
	lines := []string{
		unitWord(node.KubeletPath),
		"--bootstrap-kubeconfig=" + BootstrapPath,
		"--kubeconfig=" + KubeconfigPath,
		"--config=" + ConfigPath,
		"$KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS",
		"--config-dir=" + DropInDir,
	}
	if node.Name != "" {
		lines = append(lines, unitWord("--hostname-override="+node.Name))
	}
	if node.IP != "" {
		lines = append(lines, unitWord("--node-ip="+node.IP))
	}
	for _, flag := range slices.Sorted(maps.Keys(node.ExtraArgs)) {
		lines = append(lines, unitWord("--"+flag+"="+node.ExtraArgs[flag]))
	}
	return fmt.Appendf(nil, `%s[Service]
EnvironmentFile=-%s
EnvironmentFile=-/etc/default/kubelet
EnvironmentFile=-/etc/sysconfig/kubelet
ExecStart=
ExecStart=%s
`, header, FlagsPath, strings.Join(lines, " \\\n  "))
}

// unitFlag finds the flags that unit puts on lines of their own.
var unitFlag = regexp.MustCompile(`(?m)^  "?(--[^= ]+)=`)

// LostFlags lists the flags in our drop-in, as found on a host, that rewriting it for node would drop. Dropping
// --node-labels loses nothing, as the kubelet reads it only when the Node registers.
func LostFlags(found []byte, node Node) (lost []string) {
	kept := unitFlag.FindAllSubmatch(unit(node), -1)
	for _, flag := range unitFlag.FindAllSubmatch(found, -1) {
		name := string(flag[1])
		if name != "--node-labels" &&
			!slices.ContainsFunc(kept, func(other [][]byte) bool { return string(other[1]) == name }) {
			lost = append(lost, name)
		}
	}
	return lost
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./=,:-]+$`)

// unitWord quotes text as one argument in which systemd expands nothing.
func unitWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	var word strings.Builder
	word.WriteByte('"')
	for _, b := range []byte(text) {
		switch {
		case b == '%' || b == '$':
			word.Write([]byte{b, b})
		case b == '"' || b == '\\':
			word.Write([]byte{'\\', b})
		case b < ' ' || b > '~':
			fmt.Fprintf(&word, `\x%02x`, b)
		default:
			word.WriteByte(b)
		}
	}
	return word.String() + `"`
}
