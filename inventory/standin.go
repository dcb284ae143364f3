package inventory

// StandIn returns a host that is not in the inventory, with the variables that one listed in this
// group alone would have. It has no name. For an unknown group it returns nil.
func (inv *Inventory) StandIn(name string) *Host {
	if g := inv.groups[name]; g != nil {
		return &Host{inv: inv, direct: []*group{g}}
	}
	return nil
}
