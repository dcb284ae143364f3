package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/installer/installer/internal/remote/hostshell"
)

const (
	// sftpServer starts the server for a user other than the one who logged in.
	sftpServer = `for d in /usr/lib/openssh /usr/libexec/openssh /usr/lib/ssh /usr/libexec/ssh /usr/libexec; ` +
		`do test -x $d/sftp-server && exec $d/sftp-server; done`
	sftpStartTime = 10 * time.Second
	// sftpWindow is the number of 32 KiB writes in flight, which fills SSH's own window.
	sftpWindow = 64
)

// upload fills a file by SFTP. If that fails the shell is left to try: it can do without SFTP, and
// it gives a better reason for a fault such as a full disk.
func (s *Shell) upload(ctx context.Context, path string, content io.Reader) error {
	// With a sudo password, skip SFTP: the password would have to be sent again, inside SFTP's own stream.
	if s.conn.target.Local || s.noSFTP || s.become.Password != "" {
		return errors.ErrUnsupported
	}
	err := s.uploadBySFTP(ctx, path, content)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if !s.client.answers(aliveInterval) {
		return hostshell.ErrLost
	}
	s.noSFTP = true
	s.conn.log(fmt.Sprintf("no SFTP (%v); sending files through the shell", err))
	return errors.ErrUnsupported
}

func (s *Shell) uploadBySFTP(ctx context.Context, path string, content io.Reader) error {
	channel, err := s.client.openSession(ctx)
	if err != nil {
		return err
	}
	hangUp := func() { go channel.Close() }
	defer hangUp()
	go func() { _, _ = io.Copy(io.Discard, channel.Stderr()) }()
	// Pipes end at once on a cancel, where the channel would wait for the server.
	fromServer, received := io.Pipe()
	sent, toServer := io.Pipe()
	cut := func() { fromServer.Close(); sent.Close() }
	defer cut()
	defer context.AfterFunc(ctx, cut)()
	go func() { _, _ = io.Copy(received, channel); cut() }()

	starting := time.AfterFunc(sftpStartTime, cut)
	defer starting.Stop()
	kind, argument := "subsystem", "sftp"
	if s.become.User != "" {
		kind, argument = "exec", s.become.loginCommand(sftpServer)
	}
	go func() {
		if ok, _ := channel.SendRequest(kind, true, ssh.Marshal(struct{ Argument string }{argument})); ok {
			_, _ = io.Copy(channel, sent)
		}
		cut()
	}()
	client, err := sftp.NewClientPipe(fromServer, toServer)
	if err != nil {
		return err
	}
	starting.Stop()
	file, err := client.OpenFile(path, os.O_WRONLY)
	if err != nil {
		return err
	}
	if _, err := file.ReadFromWithConcurrency(content, sftpWindow); err != nil {
		return err
	}
	return file.Close()
}
