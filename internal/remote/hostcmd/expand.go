package hostcmd

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/installer/installer/tasks"
)

var reference = regexp.MustCompile(`^~[\w.@-]*(?:/|$)|\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}`)

// expandScript prints each reference's value and a NUL. What is not set stands for itself.
const expandScript = `for word; do
	case $word in
	'~') value=${HOME:-$word} ;;
	'~'*) value=$( (getent passwd -- "${word#?}" || grep "^${word#?}:" /etc/passwd) 2>/dev/null | cut -d: -f6)
		value=${value:-$word} ;;
	*) name=${word#?}; name=${name#\{}; name=${name%\}}; eval "value=\${$name-\$word}" ;;
	esac
	printf '%s\0' "$value"
done`

// Expand replaces a leading ~ or ~user, $NAME and ${NAME} by their values on the host, as Ansible
// does in paths and in a command's arguments. It costs a round trip only if there is one.
func Expand(ctx context.Context, host tasks.Host, texts ...*string) error {
	var references []string
	for _, text := range texts {
		for _, found := range reference.FindAllString(*text, -1) {
			references = append(references, strings.TrimSuffix(found, "/"))
		}
	}
	if len(references) == 0 {
		return nil
	}
	output, err := Check(ctx, host.Probe, "expanding "+references[0], Script(expandScript, references...))
	if err != nil {
		return err
	}
	values := strings.Split(output, "\x00")
	if len(values) <= len(references) {
		return fmt.Errorf("expanding %s: the host's answer is incomplete", references[0])
	}
	for _, text := range texts {
		*text = reference.ReplaceAllStringFunc(*text, func(found string) (v string) {
			if v, values = values[0], values[1:]; strings.HasSuffix(found, "/") {
				return strings.TrimSuffix(v, "/") + "/"
			}
			return v
		})
	}
	return nil
}

// Paths is Expand for paths. It also keeps them from being read as options.
func Paths(ctx context.Context, host tasks.Host, paths ...*string) error {
	err := Expand(ctx, host, paths...)
	for _, path := range paths {
		if strings.HasPrefix(*path, "-") {
			*path = "./" + *path
		}
	}
	return err
}

// Each returns a pointer to each item, for Expand and Paths.
func Each(texts []string) []*string {
	pointers := make([]*string, len(texts))
	for i := range texts {
		pointers[i] = &texts[i]
	}
	return pointers
}

// CheckName refuses the name of a unit, user, package or the like that a program would misread.
func CheckName(kind, name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "\x00\r\n") {
		return fmt.Errorf("%q can't be the name of a %s", name, kind)
	}
	return nil
}
