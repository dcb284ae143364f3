package base

import "io/fs"

var specialBits = map[int]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky}

// FileMode returns the lowest twelve bits as Go numbers them.
func FileMode(bits int) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for bit, special := range specialBits {
		if bits&bit != 0 {
			mode |= special
		}
	}
	return mode
}

// ModeBits is the reverse of FileMode.
func ModeBits(mode fs.FileMode) int {
	bits := int(mode.Perm())
	for bit, special := range specialBits {
		if mode&special != 0 {
			bits |= bit
		}
	}
	return bits
}
