package credential

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/internal/failure"
)

// CheckNotAlive fails, with the hint, if a kubelet reports for the node: whoever held a token for
// its name could pass for it. Ready or not makes no difference; a dead one's condition is Unknown.
func CheckNotAlive(ctx context.Context, client *cluster.Client, name, hint string) error {
	node, err := client.Node(ctx, name)
	if status := cluster.ReadyCondition(node).Status; status != corev1.ConditionTrue && status != corev1.ConditionFalse {
		return err
	}
	return failure.New(failure.NameTaken, fmt.Sprintf("Node %s is alive, and a token for its name would let the holder take it over", name), hint)
}
