package action

import (
	"context"
	"io"

	"github.com/installer/installer/internal/provision/manifests"
)

// Manifests prints the RBAC and the workload that run a command in the cluster.
type Manifests struct{ manifests.Options }

func (m Manifests) Run(_ context.Context, s *Session) error {
	text, err := manifests.Render(m.Options)
	if err == nil {
		_, err = io.WriteString(s.Stdout, text)
	}
	return err
}
