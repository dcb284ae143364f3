package inventory

// StandIn returns a host that is not in the inventory, with the variables that one listed in this
// group alone would have. For an unknown group it returns nil.
func (inv *Inventory) StandIn(name, groupName string) *Host {
	if g := inv.groups[groupName]; g != nil {
		return &Host{inv: inv, name: name, direct: []*group{g}}
	}
	return nil
}
