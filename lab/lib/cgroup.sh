# shellcheck shell=bash
# A cgroup for each host, on cgroup v2 or on v1 (with or without systemd's "unified" tree beside it).

CGROUPS=/sys/fs/cgroup

is_cgroup_v2() { [[ -e $CGROUPS/cgroup.controllers ]]; }

check_cgroups() {
  local root=$CGROUPS controller
  is_cgroup_v2 || root=$CGROUPS/memory
  [[ -w $root/cgroup.procs ]] || die "cannot write to $root; a container must be privileged"
  is_cgroup_v2 || return 0
  for controller in cpu cpuset memory pids; do
    [[ " $(<$CGROUPS/cgroup.controllers) " == *" $controller "* ]] ||
      die "the kubelet needs the cgroup controller '$controller', which $CGROUPS/cgroup.controllers lacks"
  done
}

# v1_hierarchies prints, for each mounted hierarchy, its directory's name and this process's cgroup in it.
v1_hierarchies() {
  local controllers path name
  while IFS=: read -r _ controllers path; do
    name=${controllers#name=}
    name=${name:-unified}
    if [[ -e $CGROUPS/$name/cgroup.procs ]]; then
      [[ -d $CGROUPS/$name$path ]] || path=/ # a container may see only its own part of the tree
      echo "$name ${path%/}"
    fi
  done </proc/self/cgroup
}

# create_cgroups HOST lists them in the host's "cgroups" file, each before it exists.
create_cgroups() {
  local list=$DIR/hosts/$1/cgroups name parent path controller
  if is_cgroup_v2; then
    # At the top, because v2 gives no controllers to the children of a cgroup that holds processes.
    for controller in $(<$CGROUPS/cgroup.controllers); do
      [[ $controller =~ ^(cpu|cpuset|io|memory|pids)$ ]] || continue
      echo "+$controller" >$CGROUPS/cgroup.subtree_control ||
        die "cannot delegate the $controller controller; in a container," \
          "first move its processes out of the root cgroup"
    done
    echo "$CGROUPS/$NET-$1" >"$list"
    mkdir -p "$CGROUPS/$NET-$1"
    return
  fi
  while read -r name parent; do
    path=$CGROUPS/$name$parent/$NET-$1
    echo "$path" >>"$list"
    mkdir -p "$path"
    if [[ -e $path/cpuset.cpus ]]; then
      echo "$(<"$path/../cpuset.cpus")" >"$path/cpuset.cpus"
      echo "$(<"$path/../cpuset.mems")" >"$path/cpuset.mems"
    fi
  done <<<"$(v1_hierarchies)"
}

join_cgroups() {
  local path
  while read -r path; do echo 0 >"$path/cgroup.procs"; done <"$DIR/hosts/$1/cgroups"
}

# mount_cgroups TARGET. In a cgroup namespace, a new mount shows only the host's own part of the tree.
mount_cgroups() {
  local target=$1 name controller
  if is_cgroup_v2; then
    mount -t cgroup2 cgroup2 "$target"
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs "$target"
  while read -r name _; do
    mkdir "$target/$name"
    case $name in
      unified) mount -t cgroup2 cgroup2 "$target/$name" ;;
      systemd) mount -t cgroup -o none,name=systemd cgroup "$target/$name" ;;
      *) mount -t cgroup -o "$name" cgroup "$target/$name" ;;
    esac
    if [[ $name == *,* ]]; then
      for controller in ${name//,/ }; do ln -s "$name" "$target/$controller"; done
    fi
  done <<<"$(v1_hierarchies)"
}

# remove_cgroups HOST succeeds only once the last of the host's processes has gone.
remove_cgroups() {
  local list=$DIR/hosts/$1/cgroups path
  [[ -f $list ]] || return 0
  while read -r path; do
    [[ ! -d $path ]] || find "$path" -depth -type d -delete 2>/dev/null || return
  done <"$list"
  rm -f "$list"
}
