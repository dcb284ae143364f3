package ignition

import (
	"context"
	"errors"
	"fmt"
	"strings"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/vcontext/report"

	"github.com/installer/installer/internal/base/problem"
	"github.com/installer/installer/internal/base/textfile"
)

// maxConfigs bounds the configs that one leads to, and so ends a loop.
const maxConfigs = 50

// isURL tells a source that is a URL from one that is a path.
func isURL(source string) bool { return strings.Contains(source, "://") }

// Load reads the config in a file or at a URL.
func Load(ctx context.Context, source string) (*Config, error) {
	if isURL(source) {
		pointer := types.Config{}
		pointer.Ignition.Config.Replace.Source = &source
		return (&fetcher{}).resolve(ctx, pointer)
	}
	text, err := textfile.ReadRaw(source)
	if err != nil {
		return nil, err
	}
	return Read(ctx, source, text)
}

// Read is Load for a config's text. name is for messages.
func Read(ctx context.Context, name string, text []byte) (*Config, error) {
	f := &fetcher{}
	config, err := f.parse(name, text)
	if err != nil {
		return nil, err
	}
	return f.resolve(ctx, config)
}

func (f *fetcher) resolve(ctx context.Context, config types.Config) (*Config, error) {
	defer f.close()
	merged, err := f.follow(ctx, config)
	if err != nil {
		return nil, err
	}
	return f.flatten(ctx, merged)
}

// follow returns a config's replacement, or else the config with its children merged in, depth first.
func (f *fetcher) follow(ctx context.Context, config types.Config) (types.Config, error) {
	if err := f.adopt(ctx, config.Ignition); err != nil {
		return config, err
	}
	references := config.Ignition.Config
	if references.Replace.Source != nil {
		return f.child(ctx, references.Replace)
	}
	for _, reference := range references.Merge {
		child, err := f.child(ctx, reference)
		if err != nil {
			return config, err
		}
		config = v3_5.Merge(config, child)
	}
	return config, nil
}

func (f *fetcher) child(ctx context.Context, reference types.Resource) (types.Config, error) {
	name := describe(deref(reference.Source))
	if f.configs++; f.configs > maxConfigs {
		return types.Config{}, fmt.Errorf("%s: the configs refer to more than %d others, or to each other in a loop",
			name, maxConfigs)
	}
	text, err := f.fetch(ctx, reference)
	if err != nil {
		return types.Config{}, err
	}
	config, err := f.parse(name, text)
	if err != nil {
		return config, err
	}
	return f.follow(ctx, config)
}

func (f *fetcher) parse(name string, raw []byte) (types.Config, error) {
	if err := textfile.CheckSize(name, raw); err != nil {
		return types.Config{}, err
	}
	text, err := textfile.Text(name, raw)
	if err != nil {
		return types.Config{}, err
	}
	config, findings, err := v3_5.ParseCompatibleVersion(text)
	var problems problem.List
	for _, entry := range findings.Entries {
		found := problem.Problem{File: name, Message: entry.Message}
		if entry.Marker.StartP != nil {
			found.Line = int(entry.Marker.StartP.Line)
		}
		if entry.Context.Len() > 0 {
			found.Message = strings.TrimPrefix(entry.Context.String(), "$.") + ": " + entry.Message
		}
		// Ignition only warns of a key that it does not know, and goes on without what was meant.
		if entry.Kind == report.Error || strings.HasPrefix(strings.ToLower(entry.Message), "unused key") {
			problems.Add(found)
		} else {
			f.warnings = append(f.warnings, found.Error())
		}
	}
	switch {
	case errors.Is(err, ignerrors.ErrUnknownVersion), errors.Is(err, ignerrors.ErrInvalidVersion):
		problems.Addf(name, 0, "ignition.version must be one of 3.0.0 to %s", types.MaxVersion)
	case err != nil && problems.Err() == nil:
		problems.Addf(name, 0, "not an Ignition config: %v", err)
	}
	return config, problems.Err()
}
