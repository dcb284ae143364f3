package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/installer/installer/tasks/internal/hostfile"
)

// visitor is given each member of an archive, in order.
type visitor func(header *tar.Header, content io.Reader) error

// readArchive knows a format by its content, not its name.
func readArchive(source io.ReadSeeker, visit visitor) error {
	if _, err := source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	buffered := bufio.NewReaderSize(source, 64<<10)
	magic, _ := buffered.Peek(6) // a shorter file fails as a tar
	var stream io.Reader = buffered
	var err error
	switch has := func(prefix string) bool { return bytes.HasPrefix(magic, []byte(prefix)) }; {
	case len(magic) == 0:
		return errors.New("it is empty")
	case has("PK\x03\x04"), has("PK\x05\x06"):
		return readZip(source, visit)
	case has("\x1f\x8b"):
		stream, err = gzip.NewReader(buffered)
	case has("BZh"):
		stream = bzip2.NewReader(buffered)
	case has("\xfd7zXZ\x00"):
		stream, err = xz.NewReader(buffered)
	case has("\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer decoder.Close()
		stream = decoder
	}
	if err != nil {
		return err
	}
	return readTar(stream, visit)
}

func readTar(stream io.Reader, visit visitor) error {
	for members := tar.NewReader(stream); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			_, err := io.Copy(io.Discard, stream) // the compressor's checksum comes last
			return err
		}
		if err != nil {
			return fmt.Errorf("it is damaged, or is not a zip or tar archive: %w", err)
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err := visit(header, members); err != nil {
			return err
		}
	}
}

// seekingReader lets zip read a source that only seeks.
type seekingReader struct{ io.ReadSeeker }

func (r seekingReader) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := r.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(r, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

func readZip(source io.ReadSeeker, visit visitor) error {
	size, err := source.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	members, err := zip.NewReader(seekingReader{source}, size)
	if err != nil {
		return err
	}
	for _, member := range members.File {
		if err := visitZip(member, visit); err != nil {
			return err
		}
	}
	return nil
}

// noOwner is the UID of a member whose archive records none.
const noOwner = -1

func visitZip(member *zip.File, visit visitor) error {
	const unix, maxLink = 3, 4096
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	mode := member.Mode()
	header := &tar.Header{
		Name:     member.Name,
		Typeflag: tar.TypeReg,
		Mode:     int64(hostfile.PermOf(mode.Perm())),
		ModTime:  member.Modified,
		Uid:      noOwner,
	}
	switch {
	case mode.IsDir():
		header.Typeflag = tar.TypeDir
	case mode&fs.ModeSymlink != 0:
		target, err := io.ReadAll(io.LimitReader(content, maxLink))
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
	default:
		header.Size = int64(member.UncompressedSize64)
	}
	if member.CreatorVersion>>8 != unix || mode.Perm() == 0 {
		header.Mode = map[bool]int64{true: 0o755, false: 0o644}[mode.IsDir()]
	}
	return visit(header, content)
}
