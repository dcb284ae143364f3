package provision

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/installer/installer/internal/ansible/ignition"
)

type cloudConfig struct {
	WriteFiles []cloudFile `json:"write_files"`
	RunCmd     [][]string  `json:"runcmd"`
}

type cloudFile struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions"`
	Encoding    string `json:"encoding,omitempty"`
	Content     string `json:"content"`
}

// CloudInit returns the config as cloud-config user data.
func (c Config) CloudInit() ([]byte, error) {
	config := cloudConfig{RunCmd: [][]string{{"systemctl", "daemon-reload"}}}
	files := slices.Clone(c.Files)
	for _, unit := range c.Units {
		if unit.Content != "" {
			files = append(files,
				File{Path: ignition.UnitDir + "/" + unit.Name, Content: []byte(unit.Content), Mode: 0o644})
		}
		// runcmd is part of the boot, and a unit may wait for the boot to finish. Without --no-block that could
		// deadlock.
		if unit.Enabled {
			config.RunCmd = append(config.RunCmd, []string{"systemctl", "enable", unit.Name},
				[]string{"systemctl", "restart", "--no-block", unit.Name})
		} else {
			config.RunCmd = append(config.RunCmd, []string{"systemctl", "disable", "--now", "--no-block", unit.Name})
		}
	}
	for _, file := range files {
		entry := cloudFile{Path: file.Path, Permissions: fmt.Sprintf("%04o", file.Mode), Content: string(file.Content)}
		if !isPlainText(file.Content) {
			entry.Encoding, entry.Content = "b64", base64.StdEncoding.EncodeToString(file.Content)
		}
		config.WriteFiles = append(config.WriteFiles, entry)
	}
	text, err := yaml.Marshal(config)
	return append([]byte("#cloud-config\n"), text...), err
}

// isPlainText reports whether content is whole lines of ASCII, which every YAML reader reads alike.
func isPlainText(content []byte) bool {
	return bytes.HasSuffix(content, []byte("\n")) &&
		!bytes.ContainsFunc(content, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') })
}
