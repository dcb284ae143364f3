// Package systemd works out how systemd would start a service, from the files on disk.
package systemd

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Sources is all that bears on how a service is started.
type Sources struct {
	// Units has the paths of the unit files and drop-ins, in the order in which systemd searches for them.
	Units []string
	// Files has the content of those, and of the files that they refer to.
	Files map[string]string
	// Manager is the environment that every service gets, as `systemctl show` prints it.
	Manager string
}

// With returns a copy that also has a file. A drop-in hides any other of its name.
func (s Sources) With(file, content string) Sources {
	files := map[string]string{}
	maps.Copy(files, s.Files)
	if files[file] = content; strings.HasSuffix(path.Dir(file), ".service.d") {
		s.Units = append([]string{file}, s.Units...)
	}
	s.Files = files
	return s
}

// Value is a text, and the file that it comes from.
type Value struct{ Text, File string }

// managerName stands in for the file of a variable that has none.
const managerName = "systemd's own environment (systemctl show-environment)"

// Service is a service as it would be started.
type Service struct {
	// Command has its variables expanded. CommandFile is the last file that sets ExecStart.
	Command     []Value
	CommandFile string
	Environment map[string]Value
}

// Words returns the command line.
func (s Service) Words() (words []string) {
	for _, word := range s.Command {
		words = append(words, word.Text)
	}
	return words
}

// Resolve reads the unit and then its drop-ins, each over the one before.
func (s Sources) Resolve() Service {
	settings := map[string][]Value{}
	for _, file := range s.inEffect() {
		for name, text := range serviceSettings(s.Files[file]) {
			if settings[name] = append(settings[name], Value{text, file}); text == "" {
				settings[name] = nil
			}
		}
	}
	service := Service{Environment: s.environment(settings["Environment"], settings["EnvironmentFile"])}
	for _, line := range settings["UnsetEnvironment"] {
		for _, word := range splitWords(line.Text) {
			if name, text, exact := strings.Cut(word, "="); !exact || service.Environment[name].Text == text {
				delete(service.Environment, name)
			}
		}
	}
	if starts := settings["ExecStart"]; len(starts) > 0 {
		start := starts[len(starts)-1]
		service.Command, service.CommandFile = expand(start, service.Environment), start.File
	}
	return service
}

// inEffect returns the unit file, and then the drop-ins by name. Of two files with one name, the first counts.
func (s Sources) inEffect() (files []string) {
	dropIns := map[string]string{}
	for _, file := range s.Units {
		if name := path.Base(file); path.Ext(name) == ".service" && len(files) == 0 {
			files = append(files, file)
		} else if path.Ext(name) == ".conf" && dropIns[name] == "" {
			dropIns[name] = file
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[name])
	}
	return files
}

// environment lays Environment= over the manager's, and every EnvironmentFile= over both, wherever it stands.
func (s Sources) environment(assignments, files []Value) map[string]Value {
	variables := map[string]Value{}
	for _, line := range append([]Value{{s.Manager, managerName}}, assignments...) {
		for _, word := range splitWords(strings.ReplaceAll(line.Text, "%%", "%")) {
			if name, text, ok := strings.Cut(word, "="); ok {
				variables[name] = Value{text, line.File}
			}
		}
	}
	known := slices.Sorted(maps.Keys(s.Files))
	for _, pattern := range files {
		for _, file := range known {
			if matches, _ := path.Match(strings.TrimPrefix(pattern.Text, "-"), file); matches {
				for name, text := range environmentFile(s.Files[file]) {
					variables[name] = Value{text, file}
				}
			}
		}
	}
	return variables
}

var (
	wholeWordVariable = regexp.MustCompile(`^\$\w+$`)
	inWordVariable    = regexp.MustCompile(`\$\$|\$\{\w+\}`)
)

// expand splits a command line. $NAME as a word of its own is split too, and ${NAME} never is.
func expand(line Value, environment map[string]Value) (command []Value) {
	for _, word := range splitWords(strings.ReplaceAll(line.Text, "%%", "%")) {
		if wholeWordVariable.MatchString(word) {
			variable := environment[word[1:]]
			for _, part := range splitWords(variable.Text) {
				command = append(command, Value{part, variable.File})
			}
			continue
		}
		command = append(command, Value{inWordVariable.ReplaceAllStringFunc(word, func(reference string) string {
			if reference == "$$" {
				return "$"
			}
			return environment[strings.Trim(reference, "${}")].Text
		}), line.File})
	}
	return command
}
