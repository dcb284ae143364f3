package provision

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_3"
	"github.com/coreos/ignition/v2/config/v3_3/types"
	"github.com/coreos/vcontext/report"
)

// NewestSpec is the minor version of spec 3 that is rendered, unless a client asks for an older one.
const NewestSpec = 3

// Ignition returns the config as spec 3.MINOR.0. It uses nothing that 3.0 lacks.
func (c Config) Ignition(minor int) ([]byte, error) {
	var config types.Config
	for _, file := range c.Files {
		config.Storage.Files = append(config.Storage.Files, types.File{
			Node:          types.Node{Path: file.Path, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Contents: inline(file.Content), Mode: new(int(file.Mode))},
		})
	}
	for _, unit := range c.Units {
		entry := types.Unit{Name: unit.Name, Enabled: &unit.Enabled}
		if unit.Content != "" {
			entry.Contents = &unit.Content
		}
		config.Systemd.Units = append(config.Systemd.Units, entry)
	}
	return encode(config, minor)
}

// Route is the path at which a subject's config is served.
func (s Subject) Route() string { return "/ign/v1/" + string(s.Kind) + "/" + s.Name }

// Pointer returns the config that fetches a subject's. server is the server's URL, with or without
// the route. With no ca, the host trusts its system's.
func Pointer(server *url.URL, subject Subject, secret string, ca []byte) ([]byte, error) {
	source := *server
	byProfile := subject.Kind == Role && strings.HasSuffix(source.Path, "/ignition") &&
		source.Query().Get("profile") == subject.Name
	if !byProfile && !strings.HasSuffix(source.Path, subject.Route()) {
		if strings.Contains(source.Path, "/ign/v1/") || source.Query().Has("profile") {
			return nil, fmt.Errorf("the URL is not that of %s; give only the server, as https://HOST:PORT", subject)
		}
		source.Path = strings.TrimSuffix(source.Path, "/") + subject.Route()
	}
	var config types.Config
	config.Ignition.Config.Merge = []types.Resource{{
		Source:      new(source.String()),
		HTTPHeaders: types.HTTPHeaders{{Name: "Authorization", Value: new("Bearer " + secret)}},
	}}
	if len(ca) > 0 {
		config.Ignition.Security.TLS.CertificateAuthorities = []types.Resource{inline(ca)}
	}
	return encode(config, NewestSpec)
}

func inline(content []byte) types.Resource {
	return types.Resource{Source: new("data:;base64," + base64.StdEncoding.EncodeToString(content))}
}

// encode returns a config's text, once Ignition's own parser has accepted it.
func encode(config types.Config, minor int) ([]byte, error) {
	config.Ignition.Version = fmt.Sprintf("3.%d.0", minor)
	text, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	var tree map[string]any
	if err := json.Unmarshal(text, &tree); err != nil {
		return nil, err
	}
	prune(tree)
	if text, err = json.MarshalIndent(tree, "", "  "); err != nil {
		return nil, err
	}
	if _, findings, err := v3_3.ParseCompatibleVersion(text); err != nil {
		return nil, fmt.Errorf("the config is not valid Ignition: %w%s", err, describeErrors(config, findings))
	}
	return append(text, '\n'), nil
}

// prune drops the empty objects that the types leave, some of which an older spec does not know.
func prune(v any) (empty bool) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			prune(item)
		}
	case map[string]any:
		for key, item := range v {
			if prune(item) {
				delete(v, key)
			}
		}
		return len(v) == 0
	}
	return false
}

func describeErrors(config types.Config, findings report.Report) string {
	var text strings.Builder
	for _, entry := range findings.Entries {
		where := entry.Context.String()
		var unit int
		if _, err := fmt.Sscanf(where, "$.systemd.units.%d", &unit); err == nil {
			where = config.Systemd.Units[unit].Name
		}
		if entry.Kind == report.Error {
			fmt.Fprintf(&text, "; %s: %s", where, entry.Message)
		}
	}
	return text.String()
}
