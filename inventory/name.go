package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/installer/installer/internal/ansible/yamlfile"
)

const (
	maxNameLength = 255
	letters       = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	bracketedWithPort = regexp.MustCompile(`^\[(.+)\]:([0-9]+)$`)
	bracketed         = regexp.MustCompile(`\[[^\[\]]*\]`)
)

// checkPrintable refuses a name that could not be shown, or would be shown as another.
func checkPrintable(kind, name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return fmt.Errorf("a %s's name is empty", kind)
	case len(name) > maxNameLength:
		return fmt.Errorf("a %s's name is longer than the limit of %d bytes", kind, maxNameLength)
	case strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || yamlfile.IsOddSpace(r) }):
		return fmt.Errorf("a %s's name has a non-breaking space or an invisible character; retype it", kind)
	}
	return nil
}

// checkName also refuses names that can only be typing mistakes. Its errors do not quote the name, which
// may be a variable's secret value on the wrong line.
func checkName(kind, name string) error {
	switch {
	case strings.Contains(name, "="):
		return fmt.Errorf(`a %s's name can't hold "="; in YAML, write a variable on its own line as "name: value"`,
			kind)
	case strings.TrimSpace(name) != name:
		return fmt.Errorf("a %s's name starts or ends with a space; remove it", kind)
	}
	return checkPrintable(kind, name)
}

// parseEntry splits a host entry into its name, which may hold ranges, and its port or 0.
func parseEntry(entry string) (name string, port int, err error) {
	if err := checkName("host", entry); err != nil {
		return "", 0, err
	}
	name, digits := splitPort(entry)
	switch {
	case strings.HasPrefix(name, "-"):
		return "", 0, errors.New(`a host's name can't start with "-"; hosts are not written as a list`)
	case strings.ContainsAny(name, ",;"):
		return "", 0, errors.New(`a host's name can't hold "," or ";"; give each host its own line`)
	case strings.HasSuffix(name, ":") && !isIPv6(name):
		return "", 0, errors.New(`a host's name can't end in ":"; add a port or remove it, and don't mix YAML with INI`)
	case strings.Contains(withoutRanges(name), ":") && !isIPv6(name):
		return "", 0, errors.New(
			`a host is NAME, NAME:PORT, an IPv6 address or [ADDRESS]:PORT; in YAML, put a space after a key's ":"`)
	case digits == "":
		return name, 0, nil
	}
	if port, err = strconv.Atoi(digits); err != nil || port < 1 || port > 65535 {
		return "", 0, fmt.Errorf("the port of %q is not between 1 and 65535", name)
	}
	return name, port, nil
}

func splitPort(entry string) (name, digits string) {
	if !strings.Contains(entry, ":") {
		return entry, ""
	}
	parts := bracketedWithPort.FindStringSubmatch(entry)
	if parts != nil && (isIPv6(parts[1]) || !strings.ContainsAny(parts[1], ":[]")) {
		return parts[1], parts[2]
	}
	if inner := strings.TrimSuffix(entry[1:], "]"); entry == "["+inner+"]" && isIPv6(inner) {
		return inner, ""
	}
	colon := strings.LastIndexByte(entry, ':')
	name, digits = entry[:colon], entry[colon+1:]
	if name != "" && isDigits(digits) && !strings.Contains(withoutRanges(name), ":") {
		return name, digits
	}
	return entry, ""
}

func withoutRanges(name string) string {
	if !strings.Contains(name, "[") {
		return name
	}
	return bracketed.ReplaceAllString(name, "0")
}

func isIPv6(name string) bool {
	address, err := netip.ParseAddr(withoutRanges(name))
	return err == nil && address.Is6()
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// span is one [first:last:step].
type span struct {
	first, step, count int
	width              int // to pad numbers to
	alphabetic         bool
}

func (s span) item(i int) string {
	n := s.first + i*s.step
	if s.alphabetic {
		return letters[n : n+1]
	}
	return fmt.Sprintf("%0*d", s.width, n)
}

// expandRanges returns the names that one like "rack[a:b]-[01:20]" stands for.
func expandRanges(pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, "[]") {
		return []string{pattern}, nil
	}
	if strings.ContainsAny(withoutRanges(pattern), "[]") {
		return nil, fmt.Errorf("the brackets in %q don't pair up; a range looks like node[1:9]", pattern)
	}
	var spans []span
	total := 1
	for _, text := range bracketed.FindAllString(pattern, -1) {
		s, err := parseSpan(text[1 : len(text)-1])
		if err != nil {
			return nil, fmt.Errorf("the range in %q %w", pattern, err)
		}
		if s.count > maxHosts/total {
			return nil, fmt.Errorf("%q stands for more than %d hosts, which is the limit", pattern, maxHosts)
		}
		spans, total = append(spans, s), total*s.count
	}
	between := bracketed.Split(pattern, -1)
	names := []string{between[0]}
	for i, s := range spans {
		longer := make([]string, 0, len(names)*s.count)
		for _, name := range names {
			for n := range s.count {
				longer = append(longer, name+s.item(n)+between[i+1])
			}
		}
		names = longer
	}
	return names, nil
}

// parseSpan's errors continue a sentence about the range.
func parseSpan(text string) (span, error) {
	bounds := strings.Split(text, ":")
	if len(bounds) < 2 || len(bounds) > 3 || bounds[1] == "" {
		return span{}, errors.New("must be [FIRST:LAST] or [FIRST:LAST:STEP], as in node[1:9]")
	}
	from, to := bounds[0], bounds[1]
	if from == "" {
		from = "0"
	}
	s := span{step: 1}
	if len(bounds) == 3 {
		if s.step = smallNumber(bounds[2]); s.step < 1 {
			return span{}, errors.New("needs a step of 1 or more")
		}
	}
	first, last := smallNumber(from), smallNumber(to)
	if s.alphabetic = first < 0 && len(from) == 1 && len(to) == 1; s.alphabetic {
		first, last = strings.Index(letters, from), strings.Index(letters, to)
	}
	if len(from) > 1 && from[0] == '0' {
		s.width = len(from)
	}
	switch {
	case first < 0 || last < 0:
		return span{}, errors.New("must run between two numbers of up to 9 digits, or two letters")
	case s.width > 0 && s.width != len(to):
		return span{}, errors.New("starts with a zero, so both ends need as many digits, as in [01:20]")
	case first > last:
		return span{}, errors.New("runs backwards; put the lower end first")
	}
	s.first, s.count = first, (last-first)/s.step+1
	return s, nil
}

// smallNumber returns -1 for anything but a number that is safe to calculate with.
func smallNumber(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || !isDigits(text) || n > 999_999_999 {
		return -1
	}
	return n
}
