package playbook

import (
	"fmt"
	"strings"

	"github.com/installer/installer/internal/ansible/args"
	"github.com/installer/installer/internal/ansible/jinja"
)

// Percentage reads 30 or "30%".
func Percentage(v any) (float64, error) { return args.Float(strings.TrimSuffix(jinja.Str(v), "%")) }

// Batches splits hosts as an evaluated serial says: a count, a percentage, or a list of these whose
// last entry repeats.
func Batches[T any](hosts []T, serial any) ([][]T, error) {
	steps, isList := serial.([]any)
	if !isList && serial != nil {
		steps = []any{serial}
	}
	sizes := make([]int, len(steps))
	for i, step := range steps {
		var err error
		if sizes[i], err = batchSize(step, len(hosts)); err != nil {
			return nil, fmt.Errorf("serial must be a number of hosts or a percentage, not %q", jinja.Str(step))
		}
	}
	var batches [][]T
	for len(hosts) > 0 {
		size := len(hosts)
		if len(sizes) > 0 {
			if step := sizes[min(len(batches), len(sizes)-1)]; step > 0 {
				size = min(size, step)
			}
		}
		batches, hosts = append(batches, hosts[:size]), hosts[size:]
	}
	return batches, nil
}

func batchSize(step any, total int) (int, error) {
	if !strings.HasSuffix(jinja.Str(step), "%") {
		return args.Int(step)
	}
	percent, err := Percentage(step)
	return max(1, int(min(percent, 100)*float64(total)/100)), err
}
