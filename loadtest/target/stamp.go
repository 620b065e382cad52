package target

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/stampede/stampede/loadtest/endpoint"
)

const (
	stampHeader = "X-Stampede-Stamp"
	stampMark   = "stampede.1."
	// noKey stands in a stamp for a key that the origin could not tell.
	noKey = "_"
)

// stamp is what the origin writes on a response. It needs no escaping in JSON,
// HTML or a URL, so it survives a service that wraps the value.
type stamp struct {
	key []byte
	// load numbers the loads of one origin.
	load int64
	// started and ended are since the Unix epoch, so that a value cached by an
	// earlier test still tells its age.
	started, ended time.Duration
}

func (s stamp) String() string {
	return fmt.Sprintf("%s%s.%d.%d.%d.", stampMark, s.key, s.load, int64(s.started), int64(s.ended))
}

// stampOn finds the stamp in a response's header, or else in its body.
func stampOn(response endpoint.Response) (stamp, bool) {
	if s, ok := findStamp(response.Header.Peek(stampHeader)); ok {
		return s, true
	}
	return findStamp(response.Body)
}

func findStamp(text []byte) (s stamp, ok bool) {
	dot := []byte{'.'}
	_, text, _ = bytes.Cut(text, []byte(stampMark))
	s.key, text, _ = bytes.Cut(text, dot)
	var numbers [3]int64
	for i := range numbers {
		var digits []byte
		digits, text, ok = bytes.Cut(text, dot)
		n, err := strconv.ParseUint(string(digits), 10, 63)
		if numbers[i] = int64(n); !ok || err != nil {
			return stamp{}, false
		}
	}
	s.load, s.started, s.ended = numbers[0], time.Duration(numbers[1]), time.Duration(numbers[2])
	return s, s.started <= s.ended
}
