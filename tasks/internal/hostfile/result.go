package hostfile

import (
	"cmp"
	"fmt"
	"strconv"
)

// Result is the part of a module's result that describes a file, as it is once the plan is applied.
type Result struct {
	State string `json:"state"`
	Mode  string `json:"mode,omitempty"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
	UID   *int64 `json:"uid,omitempty"`
	GID   *int64 `json:"gid,omitempty"`
	Size  int64  `json:"size"`
}

// Result describes a file of this kind and size that has been given the attributes. It leaves out
// what only another round trip could tell, such as the number of a new owner.
func (a Attributes) Result(state State, kind Kind, size int64) Result {
	result := Result{State: string(kind), Mode: fmt.Sprintf("0%03o", uint32(a.Perm(state, kind))), Size: size}
	if kind == Link {
		result.Mode = "0777"
	}
	result.Owner, result.UID = identity(a.Owner, state.Owner, state.UID)
	result.Group, result.GID = identity(a.Group, state.Group, state.GID)
	return result
}

func identity(wanted, name string, id int64) (string, *int64) {
	if name != "" && (wanted == "" || wanted == name || wanted == strconv.FormatInt(id, 10)) {
		return name, &id
	}
	return cmp.Or(wanted, name), nil
}
