package nodeconfig

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ParseFlags reads --name=value and --name value. A flag with neither is "true".
func ParseFlags(words []string) map[string]string { return maps.Collect(eachFlag(words)) }

func eachFlag(words []string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i, word := range words {
			if short := shortVerbosity.FindStringSubmatch(word); short != nil {
				word = strings.TrimSuffix("--v="+short[1], "=")
			}
			flag, ok := strings.CutPrefix(word, "--")
			if !ok {
				continue
			}
			name, value, joined := strings.Cut(flag, "=")
			if !joined {
				value = "true"
				if i+1 < len(words) && !startsFlag.MatchString(words[i+1]) {
					value = words[i+1]
				}
			}
			if !yield(FlagName(name), value) {
				return
			}
		}
	}
}

// startsFlag tells a flag from a value, which may be a negative number.
var startsFlag = regexp.MustCompile(`^-\D`)

// shortVerbosity is the kubelet's one short flag.
var shortVerbosity = regexp.MustCompile(`^-v=?(\d*)$`)

// listFlags add to their value each time that they are given. Of any other flag, the last counts.
var listFlags = []string{
	"allowed-unsafe-sysctls", "cluster-dns", "cpu-manager-policy-options", "enforce-node-allocatable", "eviction-hard",
	"eviction-minimum-reclaim", "eviction-soft", "eviction-soft-grace-period", "feature-gates", "kube-reserved",
	"manifest-url-header", "node-labels", "qos-reserved", "system-reserved", "tls-cipher-suites",
	"topology-manager-policy-options",
}

// FlagsInForce is ParseFlags, but keeps every value of a flag that the kubelet collects.
func FlagsInForce(words []string) map[string]string {
	flags := map[string]string{}
	for name, value := range eachFlag(words) {
		if earlier := flags[name]; earlier != "" && slices.Contains(listFlags, name) {
			value = strings.TrimSuffix(earlier+","+value, ",")
		} else if earlier != "" && name == "reserved-memory" {
			value = earlier + ";" + value
		}
		flags[name] = value
	}
	return flags
}

// FlagName returns a flag's usual spelling. The kubelet takes an underscore for a dash.
func FlagName(name string) string { return strings.ReplaceAll(name, "_", "-") }

// Flags returns the flags that our command line has to have.
func Flags(node Node) map[string]string {
	flags := map[string]string{"kubeconfig": KubeconfigPath, "config": ConfigPath, "config-dir": DropInDir}
	for name, value := range map[string]string{"hostname-override": node.Name, "node-ip": node.IP} {
		if value != "" {
			flags[name] = value
		}
	}
	for name, value := range node.ExtraArgs {
		flags[FlagName(name)] = value
	}
	return flags
}

// renamedFlags has the settings whose flag is not just their key with dashes.
var renamedFlags = map[string]string{
	"authentication.anonymous.enabled": "anonymous-auth",
	"authentication.webhook.cacheTTL":  "authentication-token-webhook-cache-ttl",
	"authentication.webhook.enabled":   "authentication-token-webhook",
	"authentication.x509.clientCAFile": "client-ca-file",
	"contentType":                      "kube-api-content-type",
	"eventRecordQPS":                   "event-qps",
	"imageGCHighThresholdPercent":      "image-gc-high-threshold",
	"imageGCLowThresholdPercent":       "image-gc-low-threshold",
	"imageMinimumGCAge":                "minimum-image-ttl-duration",
	"logging.flushFrequency":           "log-flush-frequency",
	"logging.verbosity":                "v",
	"podPidsLimit":                     "pod-max-pids",
	"registryPullQPS":                  "registry-qps",
	"reservedSystemCPUs":               "reserved-cpus",
	"serverTLSBootstrap":               "rotate-server-certificates",
	"staticPodPath":                    "pod-manifest-path",
	"staticPodURL":                     "manifest-url",
}

// namesSetting reports whether a flag is the one for a setting.
func namesSetting(flag, key string) bool {
	return flag == renamedFlags[key] || strings.EqualFold(onlyLetters.Replace(flag), onlyLetters.Replace(key))
}

var onlyLetters = strings.NewReplacer("-", "", ".", "")

// OverridingFlag returns the one of the flags that gives a setting another value, or "".
func (l Leaf) OverridingFlag(flags map[string]string) string {
	for flag, text := range flags {
		switch {
		case namesSetting(flag, l.Key()):
			if !sameScalar(flagText(l.Value), text) {
				return flag
			}
		case len(l.Path) == 2 && namesSetting(flag, l.Path[0]):
			// Such a flag replaces the whole mapping. Only feature gates are merged.
			entry, has := FlagEntries(text)[l.Path[1]]
			if has && !sameScalar(flagText(l.Value), entry) || !has && flag != "feature-gates" {
				return flag
			}
		}
	}
	return ""
}

// FlagEntries reads a flag that holds a mapping: a=1,b=2 or, for thresholds, a<1,b<2.
func FlagEntries(text string) map[string]string {
	entries := map[string]string{}
	for entry := range strings.SplitSeq(text, ",") {
		if i := strings.IndexAny(entry, "=<"); i > 0 {
			entries[strings.TrimSpace(entry[:i])] = strings.TrimSpace(entry[i+1:])
		}
	}
	return entries
}

func flagText(value any) string {
	list, isList := value.([]any)
	if !isList {
		return fmt.Sprint(value)
	}
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ",")
}
