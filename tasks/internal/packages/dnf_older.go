package packages

import (
	"context"
	"slices"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

const rpmFormat = `%{name} %{arch} %{epoch} %{version} %{release}\n`

// olderScript reads the packages that $1 stands for, in rpmFormat. It prints "older" if the host has
// a newer version of each. rpm does the comparing.
const olderScript = `compare='%{lua:
local have, want, order = os.getenv("have"):gmatch("%S+"), os.getenv("want"):gmatch("%S+"), 0
for part in have do if order == 0 then order = rpm.vercmp(part, want()) end end
print(order)}'
verdict=
while read -r name arch epoch version release; do
	[ -n "$release" ] || continue
	case $1 in *."$arch" | *.rpm) name=$name.$arch ;; esac
	[ "$epoch" != '(none)' ] || epoch=0
	rpm -q --qf '%|epoch?{%{epoch}}:{0}| %{version} %{release}\n' "$name" | while read -r have; do
		case $have in [0-9]*) have=$have want="$epoch $version $release" rpm --eval "$compare" ;; esac
	done | grep -qx 1 || exit 0
	verdict=older
done
printf %s "$verdict"`

// withoutOlder leaves out what dnf would install by a downgrade, as Ansible does.
func (t *dnfTask) withoutOlder(ctx context.Context, host tasks.Host, specs []string) (kept []string, err error) {
	if t.AllowDowngrade {
		return specs, nil
	}
	for _, spec := range specs {
		packages, err := t.resolve(ctx, host, spec)
		if err != nil {
			return nil, err
		}
		verdict := ""
		if packages != "" {
			compare := hostcmd.AdminScript(olderScript, spec)
			compare.Stdin = []byte(packages)
			if verdict, err = hostcmd.Check(ctx, host.Probe, "comparing versions", compare); err != nil {
				return nil, err
			}
		}
		if verdict != "older" {
			kept = append(kept, spec)
		}
	}
	return kept, nil
}

// resolve lists the packages that a spec stands for, in rpmFormat, if it could name an older version.
func (t *dnfTask) resolve(ctx context.Context, host tasks.Host, spec string) (string, error) {
	doing := "finding the version of a package (allow_downgrade=true would not ask)"
	switch {
	case strings.Contains(spec, "://") || strings.HasSuffix(spec, ".rpm"):
		// In check mode, an earlier task that would copy the file has not run.
		const script = `case $2 in *://*) ;; *) [ -e "$2" ] || exit 0 ;; esac; rpm -qp --nosignature --qf "$1" "$2"`
		return hostcmd.Check(ctx, host.Probe, doing, hostcmd.AdminScript(script, rpmFormat, spec))
	case !rpmKnows(spec) || strings.ContainsAny(spec, "*?[") || !strings.Contains(spec, "-"):
		return "", nil
	}
	// The old yum never installs by a downgrade. dnf is slow, so it is asked only if a package
	// whose name starts the spec is installed.
	const script = `command -v dnf >/dev/null || exit 0; name=$1
while [ "$name" != "${name%-*}" ]; do name=${name%-*}; ! rpm -q "$name" >/dev/null || echo "$name"; done`
	names, err := hostcmd.Check(ctx, host.Probe, "listing packages", hostcmd.AdminScript(script, spec))
	if err != nil || names == "" {
		return "", err
	}
	refresh := options(map[string]bool{"--refresh": t.UpdateCache})
	query := slices.Concat([]string{"repoquery", "-q", "--qf", rpmFormat}, refresh, []string{spec})
	return hostcmd.Check(ctx, host.Probe, doing, t.dnf(query...))
}
