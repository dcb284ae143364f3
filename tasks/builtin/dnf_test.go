package builtin_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/installer/installer/internal/testkit/sshtest"
	"github.com/installer/installer/runner"
)

// dnfRoot makes a repository, and an rpm and a dnf in bin that keep to the directory root.
const dnfRoot = `for package in demo:1.9 demo:1.10 demo:2.0 demo-2fa:1.0; do
	printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: s\nLicense: l\nBuildArch: noarch\n%%description\n%%files\n' \
		"${package%:*}" "${package#*:}" >spec
	HOME=$PWD rpmbuild -bb --quiet --define "_rpmdir $PWD/repo" spec
done
createrepo_c -q repo
printf '[main]\nreposdir=\nplugins=0\n[demo]\nbaseurl=file://%s/repo\n' "$PWD" >dnf.conf
mkdir bin root
wrap() { printf '#!/bin/sh\nexec %s %s "$@"\n' "$(command -v "$1")" "$2" >"bin/$1"; chmod +x "bin/$1"; }
wrap rpm "--dbpath $PWD/root$(rpm --eval '%{_dbpath}')"
wrap dnf "--installroot $PWD/root --releasever 1 -c $PWD/dnf.conf"`

func TestDNFDowngradesOnlyWhenAllowed(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("dnf needs root")
	}
	for _, program := range []string{"dnf", "rpmbuild", "createrepo_c"} {
		sshtest.Program(t, program)
	}
	bench := local(t)
	sh(t, bench, dnfRoot)
	t.Setenv("PATH", bench.Path("bin")+":"+os.Getenv("PATH"))
	server := httptest.NewServer(http.FileServer(http.Dir(bench.Path("repo/noarch"))))
	defer server.Close()
	const dnf, file = "dnf: {disable_gpg_check: true, name: ", "/demo-1.9-1.noarch.rpm"
	has := func(want string) {
		t.Helper()
		if got := sh(t, bench, "rpm -qa --qf '%{name}-%{version}\\n' | sort | xargs"); got != want {
			t.Fatalf("the host has %q, want %q", got, want)
		}
	}
	bench.Want(t, runner.OK, dnf+"demo, update_only: true}")
	bench.Converges(t, dnf+"demo-1.10}")
	for _, older := range []string{
		"demo-1.9", "'demo-0:1.9-1.noarch'", "demo-1.9, state: latest",
		"'{{ d }}/repo/noarch" + file + "'", "'" + server.URL + file + "'",
	} {
		bench.Want(t, runner.OK, dnf+older+"}")
	}
	bench.Want(t, runner.OK, "package: {use: dnf, name: demo-1.9}")
	bench.Fails(t, dnf+"demo-1.0}", "demo-1.0")
	bench.Converges(t, dnf+"[demo-1.9, demo-2fa]}")
	has("demo-1.10 demo-2fa-1.0")
	bench.Converges(t, dnf+"demo-2.0}")
	bench.Converges(t, dnf+"demo-1.10, allow_downgrade: true}")
	bench.Converges(t, "package: {use: dnf, name: demo-1.9, allow_downgrade: true}")
	bench.Want(t, runner.OK, dnf+"'demo >= 1.0'}")
	has("demo-1.9 demo-2fa-1.0")
}
