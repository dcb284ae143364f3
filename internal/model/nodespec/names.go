package nodespec

import (
	"maps"
	"slices"
)

// VariableNames lists the variables that a Spec is made from.
func VariableNames() []string { return slices.Collect(maps.Keys(nodeVariables)) }
