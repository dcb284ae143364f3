package sshconfig

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// execTimeout bounds the command of a "Match exec".
const execTimeout = 30 * time.Second

// MatchList reports whether name matches one of the patterns and none of those negated with "!".
func MatchList(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchWildcard(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// matchWildcard knows only * and ?: brackets are literal, as in "[host]:2222".
func matchWildcard(pattern, name string) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// selection gathers the options that apply to one host. The first value of each wins.
type selection struct {
	alias   string
	options []Option
	// name is what Host lines match: the alias, and in the final pass the real host name.
	name             string
	final, wantFinal bool
}

func (s *selection) first(key string) string {
	if i := slices.IndexFunc(s.options, func(o Option) bool { return o.key == key }); i >= 0 {
		return s.options[i].Args[0]
	}
	return ""
}

// identity returns the host, port and user, as far as they are known.
func (s *selection) identity() tokens {
	hostName := strings.NewReplacer("%h", s.alias, "%%", "%").Replace(s.first("hostname"))
	return tokens{
		alias: s.alias, host: cmp.Or(hostName, s.alias), port: cmp.Or(s.first("port"), "22"),
		user: cmp.Or(s.first("user"), LocalUser().Username), keyAlias: s.first("hostkeyalias"),
	}
}

func (s *selection) read(config Config) error {
	active := true
	for _, l := range config.lines {
		var err error
		switch {
		case l.key == "host":
			active = MatchList(l.Args, s.name)
		case l.key == "match":
			active, err = s.match(l.Option)
		case !active:
		case l.key == "include":
			for _, included := range l.included {
				err = cmp.Or(err, s.read(included))
			}
		default:
			s.options = append(s.options, l.Option)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) match(option Option) (bool, error) {
	all := true
	for words := option.Args; len(words) > 0; {
		criterion, negated := strings.CutPrefix(strings.ToLower(words[0]), "!")
		criterion, _, joined := strings.Cut(criterion, "=")
		_, value, _ := strings.Cut(words[0], "=")
		words = words[1:]
		if !joined && criterion != "all" && criterion != "final" && criterion != "canonical" {
			if len(words) == 0 {
				return false, option.errorf("%s needs a value", criterion)
			}
			value, words = words[0], words[1:]
		}
		s.wantFinal = s.wantFinal || criterion == "final"
		if !all {
			continue
		}
		met, err := s.meets(option, criterion, value)
		if err != nil {
			return false, err
		}
		all = met != negated
	}
	return all, nil
}

func (s *selection) meets(option Option, criterion, value string) (bool, error) {
	known := s.identity()
	patterns, lowered := strings.Split(value, ","), strings.Split(strings.ToLower(value), ",")
	switch criterion {
	case "all":
		return true, nil
	case "final", "canonical":
		return s.final, nil
	case "host":
		return MatchList(lowered, strings.ToLower(known.host)), nil
	case "originalhost":
		return MatchList(lowered, strings.ToLower(s.alias)), nil
	case "user":
		return MatchList(patterns, known.user), nil
	case "localuser":
		return MatchList(patterns, LocalUser().Username), nil
	case "tagged":
		return MatchList(patterns, s.first("tag")), nil
	case "sessiontype":
		return MatchList(patterns, "exec"), nil
	case "exec":
		command, err := known.expandCommand(value)
		if err != nil {
			return false, option.errorf("%w", err)
		}
		ctx, cancel := context.WithTimeout(context.Background(), execTimeout)
		defer cancel()
		return exec.CommandContext(ctx, "/bin/sh", "-c", command).Run() == nil, nil
	}
	return false, option.errorf("%s is not supported", criterion)
}
