package remote

import (
	"strings"
	"testing"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/testkit/sshtest"
)

func TestSendEnv(t *testing.T) {
	server := sshtest.Start(t, "AcceptEnv SENT_*")
	for _, name := range []string{"SENT_A", "SENT_B", "SENT_C", "SENT_D"} {
		t.Setenv(name, "here")
	}
	shell := open(t,
		targetOf(server, "-o SetEnv=SENT_B=set -o SendEnv=SENT_A -o 'SendEnv SENT_B* SENT_C' -o SendEnv=-*C"))
	if got := output(t, shell, `printf %s "$SENT_A,$SENT_B,$SENT_C,$SENT_D"`); got != "here,set,," {
		t.Errorf("the host got %q", got)
	}
}

func TestPubkeyAcceptedAlgorithms(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t)
	for _, list := range []string{"+ssh-rsa", "ssh-ed25519,unheard-of"} {
		must(t, try(t, open(t, targetOf(server, "-o PubkeyAcceptedAlgorithms="+list))))
	}
	for _, option := range []string{
		"PubkeyAcceptedAlgorithms=-ssh-ed*", "PubkeyAcceptedKeyTypes=*-cert-v01@openssh.com",
	} {
		wantFailure(t, try(t, open(t, targetOf(server, "-o "+option))), failure.SSHAuth, "leaves out its type")
	}
}

func TestOptionsThatAPlaybookWouldMissAreRefused(t *testing.T) {
	for args, refused := range map[string]bool{
		"-o 'LocalForward 8080 db:80'":                   true,
		"-o DynamicForward=1080":                         true,
		"-o DynamicForward=1 -o ClearAllForwardings=yes": false,
		"-o LocalCommand=true -o PermitLocalCommand=yes": true,
		"-o LocalCommand=true":                           false,
	} {
		err := CheckTarget(Target{Name: "node", SSHArgs: args})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "not supported") {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
