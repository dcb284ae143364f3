package hostshell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/tasks"
)

// Uploader fills a file that exists on the host by a faster way than the shell. If there is none, it
// returns errors.ErrUnsupported.
type Uploader func(ctx context.Context, path string, content io.Reader) error

// write is a file on its way to the host.
type write struct {
	session *Session
	file    tasks.File
	size    int64
	// nameTemp is the script that names the temporary file; the others are arguments for write.sh.
	nameTemp, createArgs, commitArgs string
}

// WriteFile replaces a file atomically. upload may be nil.
func (s *Session) WriteFile(ctx context.Context, file tasks.File, upload Uploader) error {
	w, err := s.newWrite(file)
	if err != nil {
		return fmt.Errorf("write %s: %w", file.Path, err)
	}
	if w.size <= inlineSize {
		content := make([]byte, w.size)
		if _, err := io.ReadFull(w.file.Content, content); err != nil {
			return fmt.Errorf("reading the content for %s: %w", file.Path, err)
		}
		_, err := w.step(ctx, request{
			script:  w.nameTemp + s.job(ctx, "_or_discard _write "+w.createArgs+" "+w.commitArgs),
			payload: content,
		})
		return err
	}
	if err := w.stream(ctx, upload); err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), haltTime)
		defer cancel()
		_, _ = s.exchange(cleanup, request{script: s.job(cleanup, "_discard")})
		return err
	}
	return nil
}

func (s *Session) newWrite(file tasks.File) (*write, error) {
	if err := refuseNUL("the path, owner or group", file.Path, file.Owner, file.Group); err != nil {
		return nil, err
	}
	if file.Path == "" || strings.HasSuffix(file.Path, "/") {
		return nil, errors.New("the path does not name a file")
	}
	if strings.Contains(file.Owner+file.Group, ":") {
		return nil, errors.New("an owner or group cannot contain a colon")
	}
	if file.Content == nil {
		file.Content = strings.NewReader("")
	}
	size, err := file.Content.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = file.Content.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, err
	}
	target := operand(file.Path)
	// Not path.Dir: it would resolve ".." without regard to links.
	dir := target[:strings.LastIndexByte(target, '/')+1]
	prefix, parents := dir+".installer-"+s.options.HostID, ""
	if file.MakeParents {
		parents = "1"
	}
	// The temporary file is private, unless everyone may read the result, which saves a chmod.
	umask := "077"
	if file.Mode != nil && *file.Mode == 0o644 {
		umask = "022"
	}
	return &write{
		session: s, file: file, size: size,
		nameTemp:   fmt.Sprintf("_temp=%s.$$.%s; ", quote(prefix), rand.Text()[:10]),
		createArgs: quoteAll(target, dir, prefix, parents, umask),
		commitArgs: quoteAll(target, strconv.FormatInt(size, 10), octal(file.Mode),
			numericRoot(file.Owner), numericRoot(file.Group)),
	}, nil
}

func (w *write) step(ctx context.Context, req request) (*reply, error) {
	if !w.session.canWrite {
		req.script = "eval " + writeScript() + "; " + req.script
	}
	answer, err := w.session.exchange(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", w.file.Path, err)
	}
	w.session.canWrite = true
	if answer.status() != 0 {
		return nil, answer.pathError("write", w.file.Path)
	}
	return answer, nil
}

func (w *write) stream(ctx context.Context, upload Uploader) error {
	s := w.session
	create := func() (*reply, error) {
		script := w.nameTemp + `_discard; printf %s "$_temp"; ` + s.job(ctx, "_create "+w.createArgs)
		return w.step(ctx, request{script: script})
	}
	created, err := create()
	if err != nil {
		return err
	}
	err = errors.ErrUnsupported
	if upload != nil && w.size > blockSize {
		err = upload(ctx, string(created.stdout.data), io.LimitReader(w.file.Content, w.size))
		// The upload may have got part of the way.
		if errors.Is(err, errors.ErrUnsupported) {
			if _, err := create(); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = w.appendAll(ctx)
	}
	if err != nil {
		return err
	}
	_, err = w.step(ctx, request{script: s.job(ctx, "_commit "+w.commitArgs)})
	return err
}

func (w *write) appendAll(ctx context.Context) error {
	if _, err := w.file.Content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	buffer := make([]byte, min(w.size, blockSize))
	for left := w.size; left > 0; left -= blockSize {
		piece := buffer[:min(left, blockSize)]
		if _, err := io.ReadFull(w.file.Content, piece); err != nil {
			return fmt.Errorf("reading the content for %s: %w", w.file.Path, err)
		}
		if _, err := w.step(ctx, request{script: fmt.Sprintf("_append %d", len(piece)), raw: piece}); err != nil {
			return err
		}
	}
	return nil
}

func octal(mode *fs.FileMode) string {
	if mode == nil {
		return ""
	}
	return strconv.FormatInt(int64(base.ModeBits(*mode)), 8)
}

// numericRoot writes root as 0, so that the host can see that a file is root's already and skip the chown.
func numericRoot(name string) string {
	if name == "root" {
		return "0"
	}
	return name
}
