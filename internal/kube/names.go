package kube

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
)

// APINames reads afresh the names and addresses that the cluster gives its API server. It fills only
// ServerSANs, PublishedEndpoint and Kubeadm.
func (c *Client) APINames(ctx context.Context) (*observed.Cluster, error) {
	names := &observed.Cluster{}
	var group errgroup.Group
	group.Go(func() error { return c.readKubeadmConfig(ctx, names) })
	group.Go(func() (err error) {
		_, names.PublishedEndpoint, err = c.published(ctx)
		return err
	})
	group.Go(func() (err error) {
		names.ServerSANs, err = fetch(ctx, c, "read the API's certificate", c.handshake)
		return err
	})
	return names, group.Wait()
}

// handshake returns the SANs that a new connection is shown. The server reloads its certificate without
// closing the connections that it has.
func (c *Client) handshake(ctx context.Context) ([]string, error) {
	client, err := c.unpooled()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.api.core.Get().AbsPath("/version").URL().String(),
		nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return serverSANs(response), nil
}

// newUnpooled returns a client that shares no connection with the one for config.
func newUnpooled(config *rest.Config) (*http.Client, error) {
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"} // client-go keeps one transport for each set of TLS settings
	return rest.HTTPClientFor(config)
}

func serverSANs(response *http.Response) []string {
	if response.TLS == nil || len(response.TLS.PeerCertificates) == 0 {
		return nil
	}
	leaf := response.TLS.PeerCertificates[0]
	return csr.SANs(leaf.DNSNames, leaf.IPAddresses)
}
