package nodeconfig

import clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

// BootstrapUser names the user in our bootstrap kubeconfigs, which tells them from another tool's.
const BootstrapUser = "installer-bootstrap"

// BootstrapKubeconfig returns the file with which a kubelet asks for its client certificate. It
// holds a secret.
func BootstrapKubeconfig(server string, ca []byte, token string) File {
	return File{
		Path: BootstrapPath, Mode: 0o600,
		Content: kubeconfig(server, ca, BootstrapUser, clientcmdv1.AuthInfo{Token: token}),
	}
}

// Kubeconfig returns a joined kubelet's kubeconfig. The kubelet writes its own at first join; this
// one replaces it when that is lost or the endpoint moves.
func Kubeconfig(server string, ca []byte) File {
	user := clientcmdv1.AuthInfo{ClientCertificate: ClientCertPath, ClientKey: ClientCertPath}
	return File{Path: KubeconfigPath, Mode: 0o600, Live: true, Content: kubeconfig(server, ca, "default-auth", user)}
}

func kubeconfig(server string, ca []byte, name string, user clientcmdv1.AuthInfo) []byte {
	const cluster, context = "default-cluster", "default-context"
	return mustYAML(clientcmdv1.Config{
		APIVersion: "v1",
		Kind:       "Config",
		Clusters: []clientcmdv1.NamedCluster{
			{Name: cluster, Cluster: clientcmdv1.Cluster{Server: server, CertificateAuthorityData: ca}},
		},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: user}},
		Contexts: []clientcmdv1.NamedContext{
			{Name: context, Context: clientcmdv1.Context{Cluster: cluster, AuthInfo: name}},
		},
		CurrentContext: context,
	})
}
