package plan

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/tasks"
)

// checkRoute tries the way to the API that the kubelet will take.
func (q *inquiry) checkRoute(api *url.URL, l launch) *tasks.Failure {
	const orEndpoint = "; or set cluster_endpoint to the API's address as hosts reach it"
	proxyName, proxy := l.variable("HTTPS_PROXY", "https_proxy")
	exemptName, exempt := l.variable("NO_PROXY", "no_proxy")
	via, _ := (&httpproxy.Config{HTTPSProxy: proxy.Text, NoProxy: exempt.Text}).ProxyFunc()(api) // only CGI has errors
	switch {
	case via == nil && q.Prerequisites.APINameUnknown:
		return failure.New(failure.APIUnreachableFromHost,
			fmt.Sprintf("DNS: the host can't resolve %s, the API's name", api.Hostname()),
			"add the name to the host's DNS or /etc/hosts"+orEndpoint)
	case q.Host.APIServer && !q.Host.Kubelet.Running(): // the API may be waiting for this very kubelet
		return nil
	}
	blockage := known(q, q.Route, NeedRoute{API: api, Proxy: via})
	hint := "give the host a route to " + api.Host + ", and open any firewall between them"
	switch {
	case blockage.Layer == "":
		return nil
	case via != nil:
		file := proxy.File
		if exemptName != "" {
			file = exempt.File
		}
		return failure.New(failure.APIUnreachableFromHost, // the host alone: the URL may have a password
			fmt.Sprintf("proxy: the kubelet would go through %s (%s in %s), and can't reach the API at %s that way: %s",
				via.Host, proxyName, proxy.File, api.Host, blockage.Cause),
			fmt.Sprintf("on the host, set %s=%s in %s; or mend the proxy", cmp.Or(exemptName, "NO_PROXY"),
				strings.TrimLeft(exempt.Text+","+api.Hostname(), ","), file))
	case blockage.Layer == "TLS":
		hint = "what answers there must be this cluster's API, with " + api.Hostname() + " among its certificate's SANs"
	}
	return failure.New(failure.APIUnreachableFromHost,
		fmt.Sprintf("%s: the host can't connect to the API at %s: %s", blockage.Layer, api.Host, blockage.Cause),
		hint+orEndpoint)
}
