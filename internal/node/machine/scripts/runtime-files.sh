# shellcheck shell=sh
# runtime-files BOUNDARY: the config files that bear on how a pod is started.
boundary=$1
section() { printf '\n%s %s\n' "$boundary" "$1"; }

for file in /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/cni/net.d/*.json \
  /etc/containerd/*.toml /etc/containerd/*/*.toml /etc/containerd/certs.d/*/hosts.toml \
  /etc/crio/crio.conf /etc/crio/crio.conf.d/* /etc/containers/registries.conf /etc/containers/storage.conf \
  /etc/systemd/system/containerd.service.d/*.conf /etc/systemd/system/crio.service.d/*.conf \
  /var/lib/kubelet/config.yaml /etc/kubernetes/kubelet.conf.d/*.conf /var/lib/kubelet/kubeadm-flags.env \
  /etc/default/kubelet /etc/sysconfig/kubelet; do
  [ -f "$file" ] && section "file $file" && head -c 100000 "$file"
done
section end
