# shellcheck shell=bash
# Where the Kubernetes programs come from.

PROGRAMS=(kubelet kubeadm kubectl kube-apiserver kube-controller-manager kube-scheduler)

# choose_kubernetes sets KUBERNETES, a cache entry, and KUBERNETES_BUILDER, which fills it.
choose_kubernetes() {
  local origin=
  if [[ ${LAB_KUBERNETES_DIR:-} ]]; then
    KUBERNETES_BUILDER=kubernetes_from_directory
    inspect_directory
    origin=$(cd "$LAB_KUBERNETES_DIR" && pwd && stat -Lc '%s %y' "${PROGRAMS[@]}")
  elif [[ ! ${LAB_KUBERNETES_URL:-} ]] && command -v micromamba >/dev/null; then
    KUBERNETES_BUILDER=kubernetes_from_conda
  else
    KUBERNETES_BUILDER=kubernetes_from_release
    origin=${LAB_KUBERNETES_URL:-}
  fi
  KUBERNETES=$CACHE/kubernetes-$VERSION-$(recipe_with_input "$KUBERNETES_BUILDER" <<<"$origin")
}

# inspect_directory takes VERSION from the programs that the user gave.
inspect_directory() {
  local program
  for program in "${PROGRAMS[@]}"; do
    [[ -x $LAB_KUBERNETES_DIR/$program ]] ||
      die "LAB_KUBERNETES_DIR: $LAB_KUBERNETES_DIR has no executable $program; it needs ${PROGRAMS[*]}"
  done
  VERSION=$("$LAB_KUBERNETES_DIR/kubeadm" version -o short)
  VERSION=${VERSION#v}
  VERSION=${VERSION%%+*}
  check_version
  [[ ! ${LAB_KUBERNETES_VERSION:-} || ${LAB_KUBERNETES_VERSION#v} == "$VERSION" ]] ||
    die "LAB_KUBERNETES_VERSION is $LAB_KUBERNETES_VERSION, but LAB_KUBERNETES_DIR holds $VERSION; unset one"
}

kubernetes_from_directory() {
  local program
  for program in "${PROGRAMS[@]}"; do install "$LAB_KUBERNETES_DIR/$program" "$1"; done
}

kubernetes_from_conda() {
  local program
  micromamba create -y -q -p "$1/env" --override-channels -c conda-forge \
    "kubernetes-server==$VERSION" "kubernetes-client==$VERSION"
  for program in "${PROGRAMS[@]}"; do mv "$1/env/bin/$program" "$1"; done
  remove_tree "$1/env"
}

kubernetes_from_release() {
  local base=${LAB_KUBERNETES_URL:-https://dl.k8s.io/release} program url want got
  for program in "${PROGRAMS[@]}"; do
    url=${base%/}/v$VERSION/bin/linux/$ARCH/$program
    want=$(curl -fsSL --retry 3 --connect-timeout 20 "$url.sha256") || die "could not download $url.sha256"
    want=${want%%[[:space:]]*}
    curl -fsSL --retry 3 --connect-timeout 20 -o "$1/$program" "$url" || die "could not download $url"
    got=$(sha256sum <"$1/$program" | cut -d' ' -f1)
    [[ $got == "$want" ]] || die "$url has checksum $got, but the release says $want"
    chmod 755 "$1/$program"
  done
}
