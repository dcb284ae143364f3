package install

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/installer/installer/internal/base/problem"
	"github.com/installer/installer/internal/base/textfile"
	"github.com/installer/installer/internal/model/kubeadm"
)

// ReadPKI reads and checks the pairs in a directory on the controller. Its error is a *problem.List.
func ReadPKI(dir string, now time.Time) (kubeadm.PKI, error) {
	pki := kubeadm.PKI{}
	var problems problem.List
	for _, pair := range []kubeadm.Pair{kubeadm.ClusterCA, kubeadm.FrontProxyCA, kubeadm.ServiceAccount,
		kubeadm.EtcdCA} {
		var missing []string
		for _, name := range []string{pair.Public, pair.Private} {
			content, err := textfile.Read(filepath.Join(dir, name))
			if errors.Is(err, fs.ErrNotExist) {
				missing = append(missing, name)
				continue
			}
			problems.Add(err)
			pki[name] = content
		}
		switch {
		case len(missing) == 0:
			if err := pki.Check(pair, now); err != nil {
				problems.Addf(dir, 0, "%v", err)
			}
		case len(missing) == 1:
			problems.Addf(dir, 0, "%s is missing; give both %s and %s, or neither",
				missing[0], pair.Public, pair.Private)
		}
	}
	if len(pki) == 0 {
		problems.Addf(dir, 0, "there is no key pair here; the names are kubeadm's, such as ca.crt and ca.key")
	}
	return pki, problems.Err()
}
