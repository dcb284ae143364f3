// Package sshconfig works out what OpenSSH would do for a host, from its command line and
// configuration files.
package sshconfig

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
)

// Option is one keyword and its arguments.
type Option struct {
	// Name is the keyword as written; key is the same in lower case.
	Name, key string
	Args      []string
	// Raw is the text after the keyword, for options that hold a command.
	Raw string
	// Source says where the option was set, for messages.
	Source string
}

// NewOption returns an option with one argument, taken literally.
func NewOption(name, arg, source string) Option {
	return Option{Name: name, key: strings.ToLower(name), Args: []string{arg}, Raw: arg, Source: source}
}

func (o Option) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", o.Source, o.Name, fmt.Errorf(format, args...))
}

// parseOption reads "Keyword args" or "Keyword=args".
func parseOption(line, source string) (Option, error) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		end = len(line)
	}
	raw := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line[end:]), "="))
	option := NewOption(line[:end], raw, source)
	if raw == "" {
		return option, option.errorf("it needs a value")
	}
	if strings.HasSuffix(option.key, "command") {
		return option, nil
	}
	var err error
	if option.Args, err = splitWords(raw); err != nil {
		return option, option.errorf("%w", err)
	}
	if len(option.Args) == 0 {
		return option, option.errorf("it needs a value")
	}
	return option, nil
}

// splitWords splits as ssh does: quotes group, a backslash escapes only a quote, a space or itself,
// and a word that starts with # begins a comment.
func splitWords(text string) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) &&
			(strings.IndexByte(`\"'`, text[i+1]) >= 0 || quote == 0 && text[i+1] == ' '):
			i++
			word, inWord = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			quote, inWord = c, true
		case c == '#' && !inWord:
			return words, nil
		case c != ' ' && c != '\t':
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), nil, false
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, nil
}

// Args is an ssh command line without the host.
type Args struct {
	Options []Option
	// ConfigFile is the argument of -F.
	ConfigFile string
}

const (
	argsSource = "ssh arguments"
	// harmlessFlags change nothing that a playbook could notice.
	harmlessFlags = "CqvtTxXYkKnMgy"
)

var (
	flagsWithValue = map[byte]string{
		'i': "IdentityFile", 'l': "User", 'p': "Port", 'J': "ProxyJump", 'c': "Ciphers", 'm': "MACs",
		'b': "BindAddress", 'S': "ControlPath", 'e': "EscapeChar", 'B': "BindInterface", 'I': "PKCS11Provider",
		'R': "RemoteForward", 'P': "Tag", 'o': "", 'F': "",
	}
	switches = map[byte][2]string{
		'4': {"AddressFamily", "inet"}, '6': {"AddressFamily", "inet6"},
		'A': {"ForwardAgent", "yes"}, 'a': {"ForwardAgent", "no"},
	}
)

// ParseArgs reads the value of ansible_ssh_common_args and its like.
func ParseArgs(text string) (Args, error) {
	words, err := shellquote.Split(text)
	if err != nil {
		return Args{}, fmt.Errorf("%s: %w", argsSource, err)
	}
	var args Args
	for len(words) > 0 {
		if len(words[0]) < 2 || words[0][0] != '-' {
			return Args{}, fmt.Errorf("%s: %q is not an option; put quotes around a value with spaces",
				argsSource, words[0])
		}
		if words, err = args.addFlags(words[0][1:], words[1:]); err != nil {
			return Args{}, err
		}
	}
	return args, nil
}

// addFlags takes one group of flags, such as "Cp22", and returns the words that it did not use.
func (a *Args) addFlags(flags string, rest []string) ([]string, error) {
	for i := range len(flags) {
		flag := flags[i]
		if setting, ok := switches[flag]; ok {
			a.Options = append(a.Options, NewOption(setting[0], setting[1], argsSource))
			continue
		}
		if strings.IndexByte(harmlessFlags, flag) >= 0 {
			continue
		}
		if _, ok := flagsWithValue[flag]; !ok {
			return nil, fmt.Errorf("%s: -%c is not supported", argsSource, flag)
		}
		if value := flags[i+1:]; value != "" {
			return rest, a.addValue(flag, value)
		}
		if len(rest) == 0 {
			return nil, fmt.Errorf("%s: -%c needs a value", argsSource, flag)
		}
		return rest[1:], a.addValue(flag, rest[0])
	}
	return rest, nil
}

func (a *Args) addValue(flag byte, value string) error {
	switch flag {
	case 'F':
		a.ConfigFile = value
	case 'o':
		option, err := parseOption(value, argsSource)
		if err != nil {
			return err
		}
		a.Options = append(a.Options, option)
	default:
		a.Options = append(a.Options, NewOption(flagsWithValue[flag], value, argsSource))
	}
	return nil
}
