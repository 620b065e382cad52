package target

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

// verdict is what became of a request at the cache.
type verdict uint8

const (
	silent verdict = iota
	hit
	miss
	// coalesced is a miss that another's load answered. Only stamps show it.
	coalesced
)

// statusHeaders hold one word for each cache on the way, such as "MISS, HIT".
var statusHeaders = []string{"X-Cache-Status", "X-Cache", "Cf-Cache-Status", "X-Proxy-Cache"}

// statusWords are tried in order: the first three go to the origin although they say "hit" or keep the value.
var statusWords = []struct {
	word string
	verdict
}{
	{"refreshhit", miss}, {"refresh_hit", miss}, {"revalidated", miss},
	{"hit", hit}, {"stale", hit}, {"updating", hit},
	{"miss", miss}, {"expired", miss}, {"pass", miss}, {"dynamic", miss},
}

// verdictOf reads the headers by which caches tell a hit from a miss. A hit in
// any of several caches is a hit.
func verdictOf(header *fasthttp.ResponseHeader) verdict {
	if standard := bytes.Join(header.PeekAll("Cache-Status"), []byte(",")); len(standard) > 0 {
		// RFC 9211: each cache lists its name, then parameters.
		parameters := bytes.FieldsFunc(standard, func(r rune) bool { return r == ';' || r == ',' || r == ' ' })
		if slices.ContainsFunc(parameters, func(p []byte) bool { return string(p) == "hit" || string(p) == "hit=?1" }) {
			return hit
		}
		if bytes.Contains(standard, []byte("fwd=")) {
			return miss
		}
	}
	for _, name := range statusHeaders {
		if value := header.Peek(name); len(value) > 0 {
			// A host's name may follow, and hold any of the words.
			value, _, _ = bytes.Cut(bytes.ToLower(value), []byte(" from "))
			for _, status := range statusWords {
				if bytes.Contains(value, []byte(status.word)) {
					return status.verdict
				}
			}
		}
	}
	// Varnish adds the number of the request that fetched the value to the number of this one.
	ids := len(bytes.Fields(header.Peek("X-Varnish")))
	switch age, _ := ageOf(header); {
	case ids > 1 || age > 0:
		return hit
	case ids == 1:
		return miss
	}
	return silent
}

func ageOf(header *fasthttp.ResponseHeader) (age time.Duration, ok bool) {
	value := header.Peek(fasthttp.HeaderAge)
	if len(value) == 0 {
		return 0, false
	}
	seconds, err := strconv.ParseUint(string(value), 10, 31)
	if err != nil {
		return 0, false
	}
	return time.Duration(seconds) * time.Second, true
}
