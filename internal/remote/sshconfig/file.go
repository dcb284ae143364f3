package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/installer/installer/internal/base/textfile"
)

const (
	systemDir       = "/etc/ssh"
	maxIncludeDepth = 16
)

// Config is the content of one or more configuration files.
type Config struct{ lines []line }

type line struct {
	Option
	// included holds the files that an Include names.
	included []Config
}

// Load reads the file given to -F. With no name it reads the user's file and the system's.
func Load(path string) (*Config, error) {
	userDir := filepath.Join(Home(), ".ssh")
	switch path {
	case "none":
		return &Config{}, nil
	case "":
	default:
		config, err := loadFile(ExpandHome(path), userDir, 0)
		return &config, err
	}
	var both line
	for _, path := range []string{filepath.Join(userDir, "config"), filepath.Join(systemDir, "ssh_config")} {
		config, err := loadFile(path, filepath.Dir(path), 0)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		both.included = append(both.included, config)
	}
	both.key = "include"
	return &Config{lines: []line{both}}, nil
}

func loadFile(path, includeDir string, depth int) (Config, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return Config{}, err
	}
	text, err := textfile.Normalize(path, raw) // ssh takes any bytes, so a comment may be in Latin-1
	if err != nil {
		return Config{}, err
	}
	config, err := parse(path, string(text))
	for i := 0; err == nil && i < len(config.lines); i++ {
		if config.lines[i].key == "include" {
			err = config.lines[i].include(includeDir, depth+1)
		}
	}
	return config, err
}

func parse(name, text string) (Config, error) {
	var config Config
	for i, content := range strings.Split(text, "\n") {
		if content = strings.TrimSpace(content); content == "" || content[0] == '#' {
			continue
		}
		option, err := parseOption(content, fmt.Sprintf("%s:%d", name, i+1))
		if err != nil {
			return Config{}, err
		}
		config.lines = append(config.lines, line{Option: option})
	}
	return config, nil
}

func (l *line) include(dir string, depth int) error {
	if depth > maxIncludeDepth {
		return l.errorf("files are included more than %d deep", maxIncludeDepth)
	}
	for _, pattern := range l.Args {
		if pattern = ExpandHome(pattern); !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return l.errorf("%w", err)
		}
		for _, path := range paths {
			hidden := filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
			if info, err := os.Stat(path); err != nil || info.IsDir() || hidden {
				continue
			}
			config, err := loadFile(path, dir, depth)
			if err != nil {
				return err
			}
			l.included = append(l.included, config)
		}
	}
	return nil
}

// LocalUser is the account that this program runs as. In a container it may have only a number.
var LocalUser = sync.OnceValue(func() user.User {
	if current, err := user.Current(); err == nil {
		return *current
	}
	uid := strconv.Itoa(os.Getuid())
	return user.User{Uid: uid, Username: uid, HomeDir: "/"}
})

// Home is $HOME, or where cron or systemd has not set that, the account's own.
func Home() string {
	if home := os.Getenv("HOME"); home != "" {
		return home
	}
	return LocalUser().HomeDir
}

// ExpandHome replaces a leading ~ or ~user.
func ExpandHome(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, rest, _ := strings.Cut(path[1:], "/")
	if name == "" {
		return filepath.Join(Home(), rest)
	}
	if account, err := user.Lookup(name); err == nil {
		return filepath.Join(account.HomeDir, rest)
	}
	return path
}
