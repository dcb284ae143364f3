package machine

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/installer/installer/tasks"
)

const etcdManifest = "/etc/kubernetes/manifests/etcd.yaml"

// EtcdURLs returns where the machine's own etcd member tells clients to reach it.
func EtcdURLs(ctx context.Context, host tasks.Host) ([]string, error) {
	manifest, err := host.ReadFile(ctx, etcdManifest)
	if err != nil {
		return nil, err
	}
	return parseEtcdURLs(string(manifest))
}

var advertisedURLs = regexp.MustCompile(`(?m)^[^#\n]*--advertise-client-urls=([^\s"']+)`)

func parseEtcdURLs(manifest string) ([]string, error) {
	match := advertisedURLs.FindStringSubmatch(manifest)
	if match == nil {
		return nil, errors.New(etcdManifest + " has no --advertise-client-urls")
	}
	return strings.Split(match[1], ","), nil
}
