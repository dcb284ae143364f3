package observed

import (
	"fmt"
	"net/url"
)

// EtcdMember is one member of an etcd cluster.
type EtcdMember struct {
	ID uint64 `json:"ID,string"`
	// Name is empty until it has started.
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
	Learner    bool     `json:"isLearner"`
	// Trouble says why it is not a healthy voter; "" if it is one.
	Trouble string `json:"-"`
}

// Address returns the host of its first peer URL.
func (m EtcdMember) Address() string {
	for _, peer := range m.PeerURLs {
		if parsed, err := url.Parse(peer); err == nil {
			return parsed.Hostname()
		}
	}
	return ""
}

func (m EtcdMember) String() string {
	if m.Name == "" {
		return fmt.Sprintf("%x (at %s)", m.ID, m.Address())
	}
	return fmt.Sprintf("%s (%x, at %s)", m.Name, m.ID, m.Address())
}

// Quorum returns how many of the voters among members are healthy, and how many have to be.
func Quorum(members []EtcdMember) (healthy, needed int) {
	voters := 0
	for _, member := range members {
		if !member.Learner {
			voters++
		}
		if member.Trouble == "" {
			healthy++
		}
	}
	return healthy, voters/2 + 1
}
