package sshconfig

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// tokens are the values of %h and its like.
type tokens struct{ alias, host, port, user, keyAlias string }

var (
	pathToken    = regexp.MustCompile(`%.?|\$\{[^}]*\}`)
	commandToken = regexp.MustCompile(`%.?`)
	// shellSafe is what a name from an inventory may hold if it is to be put in a command.
	shellSafe = regexp.MustCompile(`^[\pL\pN_.:/][\pL\pN_.:/@%+=,-]*$`)
)

func (t tokens) value(token string) (string, error) {
	if name, ok := strings.CutPrefix(token, "${"); ok {
		if value, set := os.LookupEnv(strings.TrimSuffix(name, "}")); set {
			return value, nil
		}
		return "", fmt.Errorf("%s is not set", token)
	}
	switch token {
	case "%%":
		return "%", nil
	case "%h":
		return t.host, nil
	case "%n":
		return t.alias, nil
	case "%k":
		return cmp.Or(t.keyAlias, t.alias), nil
	case "%p":
		return t.port, nil
	case "%r":
		return t.user, nil
	case "%d":
		return Home(), nil
	case "%u":
		return LocalUser().Username, nil
	case "%i":
		return LocalUser().Uid, nil
	case "%l":
		return os.Hostname()
	case "%L":
		name, err := os.Hostname()
		name, _, _ = strings.Cut(name, ".")
		return name, err
	}
	return "", fmt.Errorf("the token %s is not supported; write %%%% for a percent sign", token)
}

func (t tokens) expandPath(path string) (expanded string, err error) {
	expanded = pathToken.ReplaceAllStringFunc(path, func(token string) string {
		value, problem := t.value(token)
		err = cmp.Or(err, problem)
		return value
	})
	return ExpandHome(expanded), err
}

// expandCommand refuses values that a shell would interpret. It can't quote them, since the token
// may be inside quotes already.
func (t tokens) expandCommand(command string) (expanded string, err error) {
	expanded = commandToken.ReplaceAllStringFunc(command, func(token string) string {
		value, problem := t.value(token)
		if problem == nil && slices.Contains([]string{"%h", "%n", "%k", "%p", "%r"}, token) &&
			!shellSafe.MatchString(value) {
			problem = fmt.Errorf("%s is %q, which is not safe to put in a command", token, value)
		}
		err = cmp.Or(err, problem)
		return value
	})
	return expanded, err
}
