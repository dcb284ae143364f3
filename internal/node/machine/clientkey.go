package machine

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/tasks"
)

// pendingKeyPath holds the key of a client CSR until it has its certificate. It is where a kubelet keeps its own.
const pendingKeyPath = nodeconfig.KubeletDir + "/pki/kubelet-client.key.tmp"

// PendingKey returns the key that an earlier run asked for a certificate with, or nil.
func PendingKey(ctx context.Context, host tasks.Host) ([]byte, error) {
	key, err := host.ReadFile(ctx, pendingKeyPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return key, err
}

// SavePendingKey keeps a key for PendingKey.
func SavePendingKey(ctx context.Context, host tasks.Writer, key []byte) error {
	return Write(ctx, host, nodeconfig.File{Path: pendingKeyPath, Content: key, Mode: 0o600})
}

// DropPendingKey removes the key, so that the next request is a new one.
func DropPendingKey(ctx context.Context, host tasks.Writer) error {
	return Remove(ctx, host, pendingKeyPath)
}

// InstallClientCertificate stores a certificate and its key as the kubelet does: in a dated file
// behind a link. The kubelet can't renew one that is a plain file.
func InstallClientCertificate(ctx context.Context, host tasks.Writer, bundle []byte) error {
	dated := path.Join(path.Dir(nodeconfig.ClientCertPath), time.Now().Format("kubelet-client-2006-01-02-15-04-05.pem"))
	if err := Write(ctx, host, nodeconfig.File{Path: dated, Content: bundle, Mode: 0o600}); err != nil {
		return err
	}
	err := command(ctx, host, "link the client certificate", "ln", "-sfn", dated, nodeconfig.ClientCertPath)
	if err != nil {
		return err
	}
	return DropPendingKey(ctx, host)
}
