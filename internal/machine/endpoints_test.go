package machine

import (
	"strings"
	"testing"
)

func TestParseEtcdURLs(t *testing.T) {
	for manifest, want := range map[string]string{
		"    - --advertise-client-urls=https://[fd00::5]:2379\n    - --listen-client-urls=https://[::1]:2379\n": "https://[fd00::5]:2379",
		"# - --advertise-client-urls=https://old:2379\n- '--advertise-client-urls=https://a:1,https://b:2'\n":   "https://a:1 https://b:2",
		"- --initial-advertise-peer-urls=https://10.0.0.5:2380\n":                                               "",
	} {
		if urls, err := parseEtcdURLs(manifest); strings.Join(urls, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, %v; want %q", manifest, urls, err, want)
		}
	}
}
