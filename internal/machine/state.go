package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/installer/installer/internal/csr"
	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/nodeconfig"
	"github.com/installer/installer/tasks"
)

// State is a machine as one probe found it.
type State struct {
	Root, Systemd, SystemdResolved bool
	Hostname, MachineID            string
	Addresses                      []string
	// ClockOffset is its clock less the controller's, to within a second or so.
	ClockOffset time.Duration

	Kubelet     Unit
	KubeletPath string // "" if there is no such program
	// Flags are those of the running kubelet.
	Flags   map[string]string
	Sockets []string

	// Files holds those of nodeconfig.Paths that exist.
	Files                       map[string]File
	Kubeconfig, Bootstrap       Kubeconfig
	Client, Serving, SelfSigned Certificate

	// Unverified says that a run changed the config and has not seen the kubelet work with it, and
	// Backup that it saved the config from before.
	Unverified, Backup bool
	// APIServer says that the machine runs one, on AdvertiseAddress and APIPort.
	APIServer                 bool
	AdvertiseAddress, APIPort string
	// EtcdData and CAKey say that it has those, at kubeadm's default paths.
	EtcdData, CAKey bool
	// KubeadmBegun is when a run began a kubeadm command that has not succeeded; zero if there is none.
	KubeadmBegun time.Time
	// Ignited says that its config came from --ignition.
	Ignited bool

	Distributions []Distribution
	// KubeletData says that the kubelet's directory is not empty, and PodData that pods have files there.
	KubeletData, PodData bool
	// RunsPods is known only for a machine with no client certificate.
	RunsPods bool

	config nodeconfig.Settings
}

// File is a config file on a machine.
type File struct {
	Content []byte
	Mode    fs.FileMode
	UID     int
}

// Inspect reads a machine: in one round trip, unless another tool keeps the kubelet's credentials
// at paths of its own.
func Inspect(ctx context.Context, host tasks.Host) (*State, error) {
	state, err := inspect(ctx, host, nodeconfig.KubeconfigPath, nodeconfig.ClientCertPath)
	if err != nil {
		return nil, err
	}
	kubeconfig := cmp.Or(state.Flags["kubeconfig"], nodeconfig.KubeconfigPath)
	if kubeconfig != nodeconfig.KubeconfigPath {
		if state, err = inspect(ctx, host, kubeconfig, nodeconfig.ClientCertPath); err != nil {
			return nil, err
		}
	}
	if path := state.Kubeconfig.certificatePath; !state.Client.Exists && path != "" && path != nodeconfig.ClientCertPath {
		return inspect(ctx, host, kubeconfig, path)
	}
	return state, nil
}

func inspect(ctx context.Context, host tasks.Host, kubeconfig, clientCert string) (*State, error) {
	for range 3 {
		found, err := probe(ctx, host, "inspect", append([]string{kubeconfig, clientCert}, nodeconfig.Paths...)...)
		if err != nil {
			return nil, err
		}
		if state, whole := parseState(found, clientCert == nodeconfig.ClientCertPath, time.Now()); whole {
			return state, nil
		}
	}
	return nil, errors.New("cannot examine the host: the kubelet's config files can't be read, or keep changing")
}

func parseState(found sections, keyInClientFile bool, now time.Time) (state *State, whole bool) {
	files, whole := parseFiles(found)
	apiFlags := parseFlags(strings.Fields(found["apiserver"]))
	state = &State{
		Root: found.has("root"), Systemd: found.has("systemd"), SystemdResolved: found.has("resolved"),
		Hostname: strings.ToLower(found.line("hostname")), MachineID: found.line("machine-id"),
		Addresses: parseAddresses(found["addresses"]),
		Kubelet:   parseUnit(found["unit"]), KubeletPath: found.line("kubelet"),
		Flags:   parseFlags(strings.Split(found["command"], "\x00")),
		Sockets: strings.Fields(found["sockets"]),
		Files:   files,

		Kubeconfig: parseKubeconfig(found, "kubeconfig"), Bootstrap: parseKubeconfig(found, "bootstrap"),
		Client:  parseCertificate(found, "client", keyInClientFile),
		Serving: parseCertificate(found, "serving", true), SelfSigned: parseCertificate(found, "self-signed", false),

		Unverified: found.has("unverified"), Backup: found.has("backup"),
		APIServer: found.has("apiserver"), AdvertiseAddress: csr.Canonical(apiFlags["advertise-address"]), APIPort: cmp.Or(apiFlags["secure-port"], "6443"),
		EtcdData: found.has("etcd"), CAKey: found.has("ca-key"), Ignited: found.has("ignited"),

		Distributions: parseDistributions(found["distributions"]),
		KubeletData:   found.has("kubelet-data"), PodData: found.has("pod-data"), RunsPods: found.has("pods"),
	}
	if !state.Client.Exists {
		state.Client = state.Kubeconfig.embedded
	}
	if begun, err := strconv.ParseInt(found.line("kubeadm"), 10, 64); err == nil {
		state.KubeadmBegun = time.Unix(begun, 0)
	}
	if clock, err := strconv.ParseInt(found.line("clock"), 10, 64); err == nil {
		state.ClockOffset = time.Unix(clock, int64(time.Second/2)).Sub(now)
	}
	state.config, _ = nodeconfig.ParseSettings(files[nodeconfig.ConfigPath].Content)
	return state, whole || !state.Root // CheckRoot says why that could not read them
}

// CheckRoot fails unless the probe ran as root.
func (s *State) CheckRoot() error {
	if s.Root {
		return nil
	}
	return failure.New(failure.BecomeFailed, "the login user is not root, and was not told to become root", "set ansible_become: true in the inventory, or pass --become")
}

// Now is the time by the machine's clock.
func (s *State) Now() time.Time { return time.Now().Add(s.ClockOffset) }

// Managed reports whether the kubelet's config is ours.
func (s *State) Managed() bool {
	return s.Unverified || slices.ContainsFunc([]string{nodeconfig.UnitPath, nodeconfig.SettingsPath, nodeconfig.TaintsPath}, func(path string) bool {
		_, ok := s.Files[path]
		return ok
	})
}

// Config returns the settings in config.yaml, or none if it is missing or broken.
func (s *State) Config() nodeconfig.Settings { return s.config }

// RuntimeEndpoint returns the endpoint of a container runtime that is listening, or "".
func (s *State) RuntimeEndpoint() string {
	for _, socket := range []string{"/run/crio/crio.sock", "/run/containerd/containerd.sock", "/run/cri-dockerd.sock"} {
		if endpoint := "unix:///var" + socket; s.Listens(endpoint) {
			return endpoint
		}
	}
	return ""
}

// Listens reports whether something listens at a unix:// endpoint.
func (s *State) Listens(endpoint string) bool {
	path := strings.TrimPrefix(SocketPath(endpoint), "/var")
	return slices.Contains(s.Sockets, path) || slices.Contains(s.Sockets, "/var"+path)
}

// SocketPath returns the path in a unix:// endpoint.
func SocketPath(endpoint string) string { return strings.TrimPrefix(endpoint, "unix://") }

// parseAddresses reads `ip -o addr` or `hostname -I`, leaving out the interfaces that hold Services' addresses.
func parseAddresses(text string) []string {
	var addresses []string
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) > 3 && strings.HasPrefix(words[2], "inet") {
			if words[1] == "kube-ipvs0" || words[1] == "nodelocaldns" {
				continue
			}
			words = words[3:4]
		}
		for _, word := range words {
			word, _, _ = strings.Cut(word, "/")
			if address, err := netip.ParseAddr(word); err == nil && address.IsGlobalUnicast() {
				addresses = append(addresses, csr.Canonical(word))
			}
		}
	}
	return addresses
}

// parseFlags reads --name=value and --name value. A flag with neither is "true".
func parseFlags(words []string) map[string]string {
	flags := map[string]string{}
	for i, word := range words {
		flag, ok := strings.CutPrefix(word, "--")
		if !ok {
			continue
		}
		name, value, joined := strings.Cut(flag, "=")
		if !joined {
			value = "true"
			if i+1 < len(words) && words[i+1] != "" && !strings.HasPrefix(words[i+1], "-") {
				value = words[i+1]
			}
		}
		flags[name] = value
	}
	return flags
}

// maxFileSize is how much of a file inspect.sh prints.
const maxFileSize = 1000000

// parseFiles cuts the files' contents apart by their sizes. It reports false if those do not add
// up, as when a file was replaced while it was read.
func parseFiles(found sections) (map[string]File, bool) {
	files, rest := map[string]File{}, []byte(found["files"])
	for line := range strings.Lines(found["modes"]) {
		var file File
		var size uint64
		var path string
		_, err := fmt.Sscanf(line, "%o %d %d %s", &file.Mode, &file.UID, &size, &path)
		if size = min(size, maxFileSize); err != nil || uint64(len(rest)) < size {
			return nil, false
		}
		file.Content, rest = rest[:size:size], rest[size:]
		files[path] = file
	}
	return files, len(rest) == 0
}
