package machine

import (
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/remote/hostcmd"
)

func parseKubeconfig(found hostcmd.Sections, heading string) observed.Kubeconfig {
	kubeconfig := observed.Kubeconfig{Exists: found.Has(heading)}
	config, err := clientcmd.Load([]byte(found[heading]))
	if err != nil {
		return kubeconfig
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil {
		return kubeconfig
	}
	cluster := config.Clusters[current.Cluster]
	kubeconfig.Server, kubeconfig.Ours = cluster.Server, current.AuthInfo == nodeconfig.BootstrapUser
	kubeconfig.CA = observed.Certificates(cluster.CertificateAuthorityData)
	if user := config.AuthInfos[current.AuthInfo]; user != nil {
		kubeconfig.CertificatePath = user.ClientCertificate
		kubeconfig.Embedded = observed.Certificate{
			Exists: len(user.ClientCertificateData) > 0, Chain: observed.Certificates(user.ClientCertificateData),
		}
	}
	return kubeconfig
}

func parseCertificate(found hostcmd.Sections, heading string, withKey bool) observed.Certificate {
	certificate := observed.Certificate{Exists: found.Has(heading)}
	if !withKey || strings.Contains(found[heading], "PRIVATE KEY") {
		certificate.Chain = observed.Certificates([]byte(found[heading]))
	}
	return certificate
}
