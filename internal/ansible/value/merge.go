package value

// Merge returns what a variable is under hash_behaviour = merge: where both values are mappings, at
// any depth, the keys of both; otherwise the stronger. Neither is changed.
func Merge(weaker, stronger any) any {
	under, underOK := weaker.(*Map)
	over, overOK := stronger.(*Map)
	if !underOK || !overOK {
		return stronger
	}
	merged := under.Clone()
	merged.Combine(over, true)
	return merged
}

// Combine is Update, but with merge each of other's values is merged with the one that it meets.
func (m *Map) Combine(other *Map, merge bool) {
	for key, v := range other.All() {
		if weaker, _ := m.Get(key); merge {
			v = Merge(weaker, v)
		}
		m.Set(key, v)
	}
}
