// Command mkimage packs a binary as a container image archive, for `make image`.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/installer/installer/internal/base/atomicfile"
	"github.com/installer/installer/internal/tools/image"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mkimage:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: mkimage BINARY IMAGE ARCHIVE")
	}
	binary, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	if err := image.Write(&archive, binary, args[1]); err != nil {
		return err
	}
	return atomicfile.Write(args[2], archive.Bytes())
}
