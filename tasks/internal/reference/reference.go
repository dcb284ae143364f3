// Package reference writes docs/modules.md from the modules' own tags. Its test keeps the page current.
package reference

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/tasks"
)

//go:embed notes.md
var notes string

// pageSection is a group of modules on the page.
type pageSection struct {
	Title   string
	Modules []tasks.Module
}

// renderPage returns the Markdown. An argument with no help is an error.
func renderPage(sections []pageSection) (string, error) {
	var index, body strings.Builder
	for _, section := range sections {
		fmt.Fprintf(&body, "\n## %s\n", section.Title)
		var links []string
		byName := func(a, b tasks.Module) int { return cmp.Compare(a.Name, b.Name) }
		for _, module := range slices.SortedFunc(slices.Values(section.Modules), byName) {
			links = append(links, fmt.Sprintf("[%s](#%[1]s)", module.Name))
			if err := writeModule(&body, module); err != nil {
				return "", fmt.Errorf("%s: %w", module.Name, err)
			}
		}
		fmt.Fprintf(&index, "- **%s**: %s\n", section.Title, strings.Join(links, ", "))
	}
	const head = "<!-- Generated: edit the modules' tags or tasks/internal/reference/notes.md, then run\n" +
		"     go test ./tasks/internal/reference -update -->\n# Modules\n\n"
	return head + index.String() + "\n" + notes + body.String(), nil
}

func writeModule(page *strings.Builder, module tasks.Module) error {
	spec, err := args.Describe(module.New())
	if err != nil {
		return err
	}
	fmt.Fprintf(page, "\n### %s\n\n%s", module.Name, module.Summary)
	aliases := slices.DeleteFunc(slices.Clone(module.Aliases), func(name string) bool {
		return strings.HasPrefix(name, "ansible.builtin.") || strings.HasPrefix(name, "ansible.legacy.")
	})
	if len(aliases) > 0 {
		fmt.Fprintf(page, " Also called %s.", codeList(aliases))
	}
	page.WriteString("\n")
	if len(spec.Fields) > 0 {
		page.WriteString("\n| argument | type | default | meaning |\n|---|---|---|---|\n")
	}
	for _, field := range spec.Fields {
		if field.Help == "" {
			return fmt.Errorf("the argument %s has no help", field.Name)
		}
		fmt.Fprintf(page, "| %s | %s | %s | %s |\n", codeList(append([]string{field.Name}, field.Aliases...)),
			cmp.Or(codeList(field.Choices), field.Type), fallback(field), meaning(field))
	}
	return nil
}

func fallback(field args.Field) string {
	switch {
	case field.Required:
		return "required"
	case field.Default != "":
		return codeList([]string{field.Default})
	}
	return ""
}

var markdown = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "<", `\<`, "~", `\~`, "$", `\$`)

func meaning(field args.Field) string {
	if field.Freeform {
		return markdown.Replace(field.Help) + " It may follow the module's name."
	}
	return markdown.Replace(field.Help)
}

func codeList(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}
