package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
)

// This file finds the setting behind a runtime's complaint. It knows no particular fault: a complaint nearly
// always repeats a name, a path or an address from some config file, so it looks for those.

// settingPattern finds `key = value` in TOML, JSON and YAML alike, with the first item of a list as its value.
var settingPattern = regexp.MustCompile(`([\w.-]+)["']?\s*[=:]\s*\[?\s*["']?([^\s"',\[\]{}]{3,})`)

// valuePrefix is what a complaint leaves out of a value: a flag's or variable's name, a URL's scheme and user.
var valuePrefix = regexp.MustCompile(`^(.*=)?(\w+://(.*@)?)?`)

const cniDir = "/etc/cni/net.d/"

func aboutNetwork(words string) bool { return strings.Contains(strings.ToLower(words), "network") }

// settingsBehind returns the places whose values a complaint repeats, the most telling first. So it shows
// nothing of a file that the complaint does not show too.
func settingsBehind(words string, files []observed.ConfigFile) (places []string) {
	type match struct {
		place string
		rank  int
	}
	var matches []match
	cni := ""
	for _, file := range files {
		if strings.HasPrefix(file.Path, cniDir) {
			if cni != "" { // the runtime uses only the first
				continue
			}
			cni = file.Path
		}
		for i, line := range strings.Split(file.Content, "\n") {
			if strings.HasPrefix(strings.TrimSpace(line), "#") {
				continue
			}
			for _, setting := range settingPattern.FindAllStringSubmatch(line, -1) {
				value := strings.TrimSuffix(valuePrefix.ReplaceAllString(setting[2], ""), "/")
				if at := mention(words, value); at >= 0 && len(value) > 2 && !csr.IsLoopback(value) {
					place := fmt.Sprintf("%s:%d (%s: %s)", file.Path, i+1, setting[1], value)
					matches = append(matches, match{place, at})
				}
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return a.rank - b.rank })
	const most = 3
	for _, match := range matches[:min(len(matches), most)] {
		places = append(places, match.place)
	}
	named := slices.ContainsFunc(places, func(place string) bool { return strings.HasPrefix(place, cniDir) })
	if cni != "" && !named && aboutNetwork(words) {
		places = append(places, cni+" (the CNI config in use)")
	}
	return places
}

// mention returns where a text names a value, or -1. A plain word counts only in quotes, as it could be
// one of the sentence's own; and so does a directory as wide as /opt.
func mention(text, value string) int {
	if !strings.ContainsAny(strings.TrimPrefix(value, "/"), "/:._-") {
		return strings.Index(strings.NewReplacer(`\"`, `""`, "'", `"`).Replace(text), `"`+value+`"`)
	}
	if !strings.Contains(text, value) {
		return -1
	}
	whole := regexp.MustCompile(`(^|[^\w./-]|//)` + regexp.QuoteMeta(strings.ToValidUTF8(value, "")) +
		`($|[^\w.-]|\.\s)`)
	return append(whole.FindStringIndex(text), -1)[0]
}
