// Package etcd reads and changes the membership of an etcd cluster.
//
// It needs three calls, so it uses etcd's JSON gateway: the Go client would bring gRPC into a
// binary whose size and start-up time matter.
package etcd

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/installer/installer/internal/model/observed"
)

const callTimeout = 5 * time.Second

// Client talks to a cluster through one of its members.
type Client struct {
	endpoints []string
	http      *http.Client
}

// New returns a client of the first endpoint that answers. Close it after use.
func New(
	endpoints []string, config *tls.Config, dial func(ctx context.Context, address string) (net.Conn, error),
) *Client {
	transport := &http.Transport{
		TLSClientConfig: config,
		DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
	}
	return &Client{endpoints: endpoints, http: &http.Client{Transport: transport, Timeout: callTimeout}}
}

// Close ends the client's connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Members lists the members, and asks each for its health.
func (c *Client) Members(ctx context.Context) ([]observed.EtcdMember, error) {
	var list struct{ Members []observed.EtcdMember }
	err := errors.New("it has no endpoint")
	for i := 0; err != nil && i < len(c.endpoints); i++ {
		err = c.call(ctx, c.endpoints[i]+"/v3/cluster/member/list", `{"linearizable": true}`, &list)
	}
	if err != nil {
		return nil, err
	}
	var asking sync.WaitGroup
	for i := range list.Members {
		asking.Go(func() { list.Members[i].Trouble = c.trouble(ctx, list.Members[i]) })
	}
	asking.Wait()
	return list.Members, ctx.Err()
}

func (c *Client) trouble(ctx context.Context, member observed.EtcdMember) string {
	switch {
	case len(member.ClientURLs) == 0:
		return "it has never started"
	case member.Learner:
		return "it is still a learner"
	}
	// Its ID is compared too: another member may have taken its address.
	var status struct {
		Header struct {
			ID uint64 `json:"member_id,string"`
		}
		Leader uint64 `json:",string"`
		Errors []string
	}
	switch err := c.call(ctx, member.ClientURLs[0]+"/v3/maintenance/status", "{}", &status); {
	case err != nil:
		return err.Error()
	case status.Header.ID != member.ID:
		return "another member answers at its address"
	case len(status.Errors) > 0:
		return status.Errors[0]
	case status.Leader == 0:
		return "it has no leader"
	}
	return ""
}

// Remove removes a member, through one that stays, and returns once that no longer lists it.
// etcd refuses a change for the first seconds after the last, so it keeps trying until ctx ends.
func (c *Client) Remove(ctx context.Context, member observed.EtcdMember, all []observed.EtcdMember) error {
	i := slices.IndexFunc(all, func(other observed.EtcdMember) bool {
		return other.ID != member.ID && other.Trouble == ""
	})
	if i < 0 {
		return errors.New("no other member is healthy")
	}
	via := all[i].ClientURLs[0]
	for {
		refusal := c.call(ctx, via+"/v3/cluster/member/remove", fmt.Sprintf(`{"ID": "%d"}`, member.ID), &struct{}{})
		var list struct{ Members []observed.EtcdMember }
		err := c.call(ctx, via+"/v3/cluster/member/list", `{"linearizable": true}`, &list)
		if err == nil &&
			!slices.ContainsFunc(list.Members, func(other observed.EtcdMember) bool { return other.ID == member.ID }) {
			return nil
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("etcd has not removed member %s: %w",
				member, errors.Join(refusal, err, context.Cause(ctx)))
		}
	}
}

func (c *Client) call(ctx context.Context, address, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewBufferString(body))
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		refusal := struct{ Message string }{response.Status}
		_ = json.Unmarshal(text, &refusal) // without one, the status will do
		return errors.New(refusal.Message)
	}
	return json.Unmarshal(text, answer)
}
