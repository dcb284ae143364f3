package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	recordLabel   = prefix + "record"
	recordKey     = "record.json"
	recordPrefix  = "installer-node-"
	recordVersion = 1
)

// Record is what we remember about a node, in a ConfigMap that nodes can't write. It is a stored
// format: docs/nodes.md describes it. A change needs a new version and a migration, unless it adds a
// field that is safe to lose: an older release drops it when it writes the record.
type Record struct {
	Version int    `json:"version"`
	Node    string `json:"node"`
	// Host and Address are the inventory's name and address for the node's machine.
	Host         string `json:"host,omitempty"`
	Address      string `json:"address,omitempty"`
	ControlPlane bool   `json:"controlPlane,omitempty"`
	// Pinned holds the names and addresses read from the host at first join.
	Pinned []string `json:"pinned,omitempty"`
	// Labels and Taints are those that we set, and so may remove.
	Labels map[string]string `json:"labels,omitempty"`
	Taints []string          `json:"taints,omitempty"`
	// Left says that `leave` removed the node, and Cordoned that it was `leave` that cordoned it.
	Left     bool `json:"left,omitempty"`
	Cordoned bool `json:"cordoned,omitempty"`
	// PostPending says that the node joined with --post, and those playbooks have yet to succeed.
	PostPending bool `json:"postPending,omitempty"`
	// NodeConfig is the last --node-config: "" for none, and nil if that is not known.
	NodeConfig *string `json:"nodeConfig,omitempty"`

	// Unreadable says why nothing but Node can be relied on.
	Unreadable error `json:"-"`
}

// Clone returns a copy to change. For a nil record it returns a new one for the node.
func (r *Record) Clone(node string) *Record {
	if r == nil {
		return &Record{Version: recordVersion, Node: node}
	}
	clone := *r
	clone.Pinned, clone.Labels, clone.Taints = slices.Clone(r.Pinned), maps.Clone(r.Labels), slices.Clone(r.Taints)
	return &clone
}

// Equal reports whether two records, which may be nil, would be stored alike.
func (r *Record) Equal(other *Record) bool { return r.encode() == other.encode() }

// HasLeft reports whether there is a record, and it says that the node has left.
func (r *Record) HasLeft() bool { return r != nil && r.Left }

func (r *Record) encode() string {
	text, _ := json.MarshalIndent(r, "", "  ") // strings and bools always encode
	return string(text) + "\n"
}

// RecordName returns the name of a node's ConfigMap.
func RecordName(node string) string {
	if name := recordPrefix + node; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return fmt.Sprintf("%s%x", recordPrefix, sha256.Sum256([]byte(node)))
}

func decodeRecord(configMap *corev1.ConfigMap) *Record {
	record := &Record{}
	err := json.Unmarshal([]byte(configMap.Data[recordKey]), record)
	where := fmt.Sprintf("the record %s/%s", configMap.Namespace, configMap.Name)
	switch {
	case record.Version > recordVersion:
		err = fmt.Errorf("%s has version %d, from a newer installer; upgrade this one", where, record.Version)
	case err != nil || record.Version < 1 || RecordName(record.Node) != configMap.Name:
		err = fmt.Errorf("%s is damaged; mend it, or delete it and join makes a new one", where)
	default:
		return record
	}
	if RecordName(record.Node) != configMap.Name {
		record.Node = strings.TrimPrefix(configMap.Name, recordPrefix)
	}
	return &Record{Node: record.Node, Unreadable: err}
}

// Record reads a node's record. It returns nil if there is none.
func (c *Client) Record(ctx context.Context, node string) (*Record, error) {
	configMap, err := c.configMap(ctx, Namespace, RecordName(node))
	if configMap == nil {
		return nil, err
	}
	record := decodeRecord(configMap)
	return record, record.Unreadable
}

// UpdateRecord applies change to a node's latest record, or to a new one, and stores the result.
func (c *Client) UpdateRecord(ctx context.Context, node string, change func(*Record)) (record *Record, err error) {
	err = retryOnRace(func() error {
		stored, err := c.configMap(ctx, Namespace, RecordName(node))
		if err != nil {
			return err
		}
		var before *Record
		if stored != nil {
			if before = decodeRecord(stored); before.Unreadable != nil {
				return before.Unreadable
			}
		}
		record = before.Clone(node)
		if change(record); record.Equal(before) {
			return nil
		}
		return c.do(ctx, "write the record of "+node, func(ctx context.Context) error { return c.storeRecord(ctx, stored, record) })
	})
	return record, err
}

func (c *Client) storeRecord(ctx context.Context, stored *corev1.ConfigMap, record *Record) (err error) {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: RecordName(record.Node)}}
	if stored != nil {
		configMap = stored.DeepCopy()
	}
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, recordLabel, "node")
	configMap.Data = map[string]string{recordKey: record.encode()}
	if stored == nil {
		_, err = c.api.configMaps(Namespace).Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		_, err = c.api.configMaps(Namespace).Update(ctx, configMap, metav1.UpdateOptions{})
	}
	return err
}
