package server

import (
	"fmt"
	"mime"
	"strconv"
	"strings"

	"github.com/coreos/go-semver/semver"

	"github.com/installer/installer/internal/ansible/ignition"
	"github.com/installer/installer/internal/provision"
)

const cloudConfigType = "text/cloud-config"

// format is cloud-config, or else Ignition of spec 3.minor.0.
type format struct {
	cloudInit bool
	minor     int
}

func (f format) contentType() string {
	if f.cloudInit {
		return cloudConfigType
	}
	return fmt.Sprintf("%s; version=3.%d.0", ignition.MediaType, f.minor)
}

func (f format) encode(config provision.Config) ([]byte, error) {
	if f.cloudInit {
		return config.CloudInit()
	}
	return config.Ignition(f.minor)
}

// negotiate picks the format that an Accept header prefers. Ignition names the newest spec that it reads and then
// adds */*, which we ignore because it can read nothing else.
func negotiate(accept string) (chosen format, ok bool) {
	newest := format{minor: provision.NewestSpec}
	if strings.TrimSpace(accept) == "" {
		return newest, true
	}
	namesIgnition, best := strings.Contains(strings.ToLower(accept), ignition.MediaType), 0.0
	for item := range strings.SplitSeq(accept, ",") {
		mediaType, params, err := mime.ParseMediaType(item)
		quality := 1.0
		if q, set := params["q"]; set && err == nil {
			quality, err = strconv.ParseFloat(q, 64)
		}
		offer, acceptable := newest, false
		switch mediaType {
		case ignition.MediaType:
			offer.minor, acceptable = minorFor(params["version"])
		case cloudConfigType:
			offer, acceptable = format{cloudInit: true}, true
		case "*/*", "application/*", "application/json":
			acceptable, quality = !namesIgnition, quality*0.999 // a type that is named wins a tie
		}
		if err == nil && acceptable && quality > best {
			chosen, best = offer, quality
		}
	}
	return chosen, best > 0
}

func minorFor(version string) (minor int, ok bool) {
	if version == "" {
		return provision.NewestSpec, true
	}
	parsed, err := semver.NewVersion(version)
	if err != nil || parsed.Major != 3 {
		return 0, false
	}
	return int(min(parsed.Minor, provision.NewestSpec)), true
}
