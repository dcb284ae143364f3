package network

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

// programScript runs curl or GNU wget in the directory $1, and prints the response's headers.
// Standard input has the URL, a line of options for each program, and the body: none of it is in argv.
const programScript = `cd "$1" || exit
IFS= read -r url; IFS= read -r curl; IFS= read -r wget
cat >request; : >response
if command -v curl >/dev/null; then
	printf %s "$curl" | tr '\001' '\n' | curl -q -sS -K - -D - -o response
elif wget --version 2>/dev/null | grep -q GNU; then
	printf %s "$wget" | tr '\001' '\n' >options
	printf '%s\n' "$url" |
		wget --config=options -nv -S --tries=1 --max-redirect=0 --content-on-error -i - -O response 2>log
	case $? in
	0 | 6 | 8) sed -n 's/^  //p' log ;;
	*) echo "wget failed with status $?" >&2; grep -v -F -- "$url" log >&2; exit 1 ;;
	esac
else
	echo "the host's sshd forbids TCP forwarding, and it has neither curl nor GNU wget" >&2; exit 1
fi`

// viaProgram makes the request on the host. The response waits there, in a private directory.
func (t *transport) viaProgram(request *http.Request, body []byte) (*http.Response, error) {
	ctx := request.Context()
	dir, remove, err := hostcmd.Scratch(ctx, t.run, "")
	if err != nil {
		return nil, err
	}
	curl, wget := t.programOptions(request, len(body) > 0)
	command := tasks.Script(programScript, dir)
	command.Stdin = append([]byte(request.URL.String()+"\n"+curl+"\n"+wget+"\n"), body...)
	headers, err := hostcmd.Check(ctx, t.run, "on the host", command)
	var response *http.Response
	if err == nil {
		response, err = parseHeaders(headers)
	}
	if err != nil {
		remove()
		return nil, err
	}
	response.Request, response.Body = request, http.NoBody
	if request.Method == http.MethodHead {
		remove()
	} else {
		response.Body = removing{hostfile.NewReader(ctx, t.host, dir+"/response"), remove}
	}
	return response, nil
}

type removing struct {
	io.Reader
	remove func()
}

func (r removing) Close() error {
	r.remove()
	return nil
}

// programOptions returns a configuration file for curl and one for wget, with \001 for line ends.
func (t *transport) programOptions(request *http.Request, hasBody bool) (curl, wget string) {
	set := func(curlName, wgetName, v string) {
		if v == "" {
			return
		}
		if curlName != "" {
			curl += curlName + ` = "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(v) + "\"\x01"
		}
		if wgetName != "" {
			wget += wgetName + " = " + v + "\x01"
		}
	}
	flag := func(holds bool, curlLine, wgetLine string) {
		if holds {
			curl, wget = curl+curlLine+"\x01", wget+wgetLine+"\x01"
		}
	}
	seconds := strconv.Itoa(int(math.Ceil(t.timeout.Seconds())))
	set("url", "", request.URL.String())
	set("request", "method", request.Method)
	set("connect-timeout", "timeout", seconds)
	set("speed-time", "", seconds)
	set("cacert", "ca_certificate", t.args.CAPath)
	set("cert", "certificate", t.args.ClientCert)
	set("key", "private_key", t.args.ClientKey)
	for name := range request.Header {
		set("header", "header", name+": "+request.Header.Get(name))
	}
	flag(true, "globoff", "netrc = off")
	flag(request.Method == http.MethodHead, "head", "")
	flag(hasBody, `data-binary = "@request"`, "body_file = request")
	flag(!t.args.ValidateCerts, "insecure", "check_certificate = off")
	flag(!t.args.UseProxy, `noproxy = "*"`, "use_proxy = off")
	return curl, wget
}

// parseHeaders reads the last response, which may follow a proxy's or an interim one.
func parseHeaders(text string) (*http.Response, error) {
	var response *http.Response
	for _, line := range hostcmd.Lines(text) {
		if strings.HasPrefix(line, "HTTP/") {
			_, status, _ := strings.Cut(line, " ")
			response = &http.Response{Status: strings.TrimSpace(status), Header: http.Header{}}
			if _, err := fmt.Sscan(status, &response.StatusCode); err != nil {
				return nil, fmt.Errorf("the status line %q is malformed", line)
			}
		} else if name, v, ok := strings.Cut(line, ":"); ok && response != nil {
			response.Header.Add(name, strings.TrimSpace(v))
		}
	}
	if response == nil {
		return nil, errors.New("the server sent no response")
	}
	return response, nil
}
