package jinja

import (
	"cmp"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"
)

func init() {
	filters.add(map[string]pluginFunc{"random": random, "shuffle": shuffle})
}

func random(v any, c *call) any {
	a := c.bind("start", nil, "step", nil, "seed", nil)
	below := chooser(a[2])
	if stop, ok := integer(v); ok {
		start, step := asInt(cmp.Or[any](a[0], 0)), cmp.Or(asInt(cmp.Or[any](a[1], 1)), 1)
		count := rangeLength(start, stop, step)
		if count == 0 {
			fail("the range is empty")
		}
		return start + step*below(count)
	}
	if truthy(a[0]) || truthy(a[1]) || is[*dict](v) || length(v) == 0 {
		fail("needs a number, or a list or string that is not empty; start and step go only with a number")
	}
	return iterate(v)[below(length(v))]
}

func shuffle(v any, c *call) any {
	seed := c.bind("seed", nil)[0]
	if !truthy(seed) {
		seed = nil
	}
	below, items := chooser(seed), slices.Clone(iterate(v))
	for i := len(items) - 1; i > 0; i-- {
		j := below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
	return newList(items)
}

// chooser picks numbers below a bound. With a seed it picks what Python would, so that a cron
// minute seeded by the host's name does not change when we take over from Ansible.
func chooser(seed any) func(bound int) int {
	if seed == nil {
		return rand.IntN
	}
	key := new(big.Int)
	if text, ok := seed.(string); ok {
		key.SetBytes(append([]byte(text), digest("sha512", text)...))
	} else {
		key.Abs(big.NewInt(int64(asInt(seed))))
	}
	raw := reversed(key.Bytes())
	words := make([]uint32, max(1, (len(raw)+3)/4))
	for i, b := range raw {
		words[i/4] |= uint32(b) << (i % 4 * 8)
	}
	return newTwister(words).below
}

const twisterSize = 624

// twister is the Mersenne Twister, MT19937.
type twister struct {
	state [twisterSize]uint32
	index int
}

func newTwister(key []uint32) *twister {
	t := &twister{}
	s := &t.state
	spread := func(i int) uint32 { return s[i-1] ^ s[i-1]>>30 }
	s[0] = 19650218
	for i := 1; i < twisterSize; i++ {
		s[i] = 1812433253*spread(i) + uint32(i)
	}
	i := 1
	mix := func(factor, addend uint32) {
		s[i] = (s[i] ^ spread(i)*factor) + addend
		if i++; i == twisterSize {
			s[0], i = s[twisterSize-1], 1
		}
	}
	for n := range max(twisterSize, len(key)) {
		mix(1664525, key[n%len(key)]+uint32(n%len(key)))
	}
	for range twisterSize - 1 {
		mix(1566083941, -uint32(i))
	}
	s[0] = 1 << 31
	return t
}

func (t *twister) next() uint64 {
	s, i := &t.state, t.index
	t.index = (i + 1) % twisterSize
	y := s[i]&(1<<31) | s[t.index]&(1<<31-1)
	y = s[(i+397)%twisterSize] ^ y>>1 ^ (y&1)*0x9908b0df
	s[i] = y
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return uint64(y ^ y>>18)
}

func (t *twister) below(bound int) int {
	width := bits.Len(uint(bound))
	for {
		n := t.next()
		if width <= 32 {
			n >>= 32 - width
		} else {
			n |= t.next() >> (64 - width) << 32
		}
		if n < uint64(bound) {
			return int(n)
		}
	}
}
