package server

import (
	"net/netip"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// What one address may ask for. The burst is for a rack that boots behind one NAT.
const (
	requestsPerSecond = 5
	requestBurst      = 50
	maxAddresses      = 10_000
)

// limiter counts the requests of each address.
type limiter struct {
	mu      sync.Mutex
	buckets *lru.Cache
}

func newLimiter() *limiter { return &limiter{buckets: lru.New(maxAddresses)} }

func (l *limiter) allow(remote string) bool {
	peer, _ := netip.ParseAddrPort(remote) // those that do not parse share a bucket
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, known := l.buckets.Get(peer.Addr())
	if !known {
		bucket = rate.NewLimiter(requestsPerSecond, requestBurst)
		l.buckets.Add(peer.Addr(), bucket)
	}
	return bucket.(*rate.Limiter).Allow()
}
