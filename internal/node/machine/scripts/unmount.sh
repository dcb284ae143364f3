# shellcheck shell=sh
# unmount POINT...: deepest first. Made private beforehand, or unmounting a recursive bind mount
# would also unmount what is under its source.
for point; do mount --make-rprivate "$point" 2>/dev/null; done
for point; do umount "$point" || true; done
