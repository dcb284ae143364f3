package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/installer/installer/internal/base/atomicfile"
	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/tasks"
)

// Kubeconfig is the file on the controller that is to open the cluster.
type Kubeconfig struct {
	Path string
	// InUse says that it has content, which is never replaced.
	InUse bool
}

// FindKubeconfig looks where kubectl would, and checks that a missing file could be written.
func FindKubeconfig(flag string) (Kubeconfig, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = flag
	k := Kubeconfig{Path: rules.GetDefaultFilename()}
	var err error
	if k.InUse, err = inUse(k.Path); k.InUse || err != nil {
		return k, err
	}
	nearest := k.Path // the deepest of its directories that exists must take a new entry
	for isMissing(filepath.Dir(nearest)) {
		nearest = filepath.Dir(nearest)
	}
	if err := atomicfile.Check(nearest); err != nil {
		return k, fmt.Errorf("cannot write the kubeconfig %s: %w", k.Path, err)
	}
	return k, nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// inUse is false only for a file that is missing, blank, or a kubeconfig with nothing in it.
func inUse(path string) (bool, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(content)) == 0 {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	config, err := clientcmd.Load(content)
	if err == nil && len(config.Clusters)+len(config.AuthInfos)+len(config.Contexts) > 0 {
		return true, nil
	}
	if err != nil || !bytes.Contains(content, []byte("kind: Config\n")) { // any mapping loads as an empty one
		return false, fmt.Errorf("%s is not a kubeconfig; name another file with --kubeconfig", path)
	}
	return false, nil
}

// planKubeconfig fetches the administrator's kubeconfig: from a new cluster, or from one whose
// first run ended before this step.
func (c *Cluster) planKubeconfig(_ context.Context, host tasks.Host) (tasks.Plan, error) {
	source, _ := c.running()
	if c.Kubeconfig.InUse || host.Name() != source && (source != "" || !c.isFirst(host)) {
		return tasks.Plan{}, nil
	}
	path := c.Kubeconfig.Path
	summary := "write the administrator's kubeconfig to " + path
	return node.Changes(node.Change(summary, func(ctx context.Context, host tasks.Writer) error {
		content, err := host.ReadFile(ctx, kubeadm.AdminConfPath)
		if err != nil {
			return err
		}
		// Another run may have written it meanwhile. Whose it is gets checked next.
		if taken, err := inUse(path); taken || err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return atomicfile.WritePrivate(path, content)
	}))
}
