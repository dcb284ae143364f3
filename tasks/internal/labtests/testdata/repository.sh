# Makes /srv/repository the host's only source of packages.
mkdir -p /srv/repository
cd /srv/repository
build() {
	mkdir -p "$1_$2/DEBIAN"
	printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: test\nDescription: test\n%b' "$1" "$2" "$3" >"$1_$2/DEBIAN/control"
	dpkg-deb -Znone --build "$1_$2"
	cat "$1_$2/DEBIAN/control" >>Packages
	printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$1_$2.deb" "$(stat -c %s "$1_$2.deb")" "$(sha256sum <"$1_$2.deb" | cut -c-64)" >>Packages
}
build demo-lib 1.0 ''
build demo-app 1.0 'Depends: demo-lib\n'
build demo-app 2.0 'Depends: demo-lib\n'
rm -f /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/srv/repository ./' >/etc/apt/sources.list
