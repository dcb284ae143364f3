# The .deb and the .rpm. packaging/dist sets the variables, and runs nfpm in a staged archive.
name: installer
arch: ${PACKAGE_ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
maintainer: Installer maintainers <maintainers@users.noreply.installer.example>
homepage: https://github.com/installer/installer
license: Apache-2.0
description: |-
  Turn the hosts of an inventory into Kubernetes nodes, and keep them so
  An idempotent task runner that reads Ansible inventories and playbooks,
  and needs only SSH and a shell on the hosts.
rpm:
  buildhost: localhost
contents:
  - {src: installer, dst: /usr/bin/installer}
  - {src: share/man/man1/*.1.gz, dst: /usr/share/man/man1/}
  - {src: share/bash-completion/completions/installer, dst: /usr/share/bash-completion/completions/installer}
  - {src: share/fish/vendor_completions.d/installer.fish, dst: /usr/share/fish/vendor_completions.d/installer.fish}
  - {src: share/zsh/site-functions/_installer, dst: /usr/share/zsh/vendor-completions/_installer, packager: deb}
  - {src: share/zsh/site-functions/_installer, dst: /usr/share/zsh/site-functions/_installer, packager: rpm}
  - {src: docs/*.md, dst: /usr/share/doc/installer/docs/}
  - {src: LICENSE, dst: /usr/share/doc/installer/copyright, packager: deb}
  - {src: THIRD_PARTY_LICENSES, dst: /usr/share/doc/installer/THIRD_PARTY_LICENSES, packager: deb}
  - {dst: /usr/share/licenses/installer, type: dir, packager: rpm}
  - {src: LICENSE, dst: /usr/share/licenses/installer/LICENSE, type: license, packager: rpm}
  - {src: THIRD_PARTY_LICENSES, dst: /usr/share/licenses/installer/THIRD_PARTY_LICENSES, type: license, packager: rpm}
