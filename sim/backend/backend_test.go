package backend

import (
	"maps"
	"testing"
	"time"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/scenarios"
)

const s = time.Second

func drain(server *Server) map[ID]time.Duration {
	finished := map[ID]time.Duration{}
	for at := server.Next(); at != units.Never; at = server.Next() {
		id, _ := server.Finish(at)
		finished[id] = at.Round(time.Microsecond)
	}
	return finished
}

func expect(t *testing.T, server *Server, want map[ID]time.Duration) {
	t.Helper()
	if got := drain(server); !maps.Equal(got, want) {
		t.Errorf("loads finished at %v, want %v", got, want)
	}
}

func TestQueueServesInOrderAndRefusesBeyondItsBound(t *testing.T) {
	server := New(scenarios.Backend{Capacity: 2, Queue: 2, Bounded: true})
	for id, want := range []Admission{Running, Running, Queued, Queued, Refused} {
		if _, got := server.Submit(0, ID(id), time.Duration(4-id)*s); got != want {
			t.Errorf("load %d was admitted as %d, want %d", id, got, want)
		}
	}
	expect(t, server, map[ID]time.Duration{0: 4 * s, 1: 3 * s, 2: 5 * s, 3: 5 * s})
}

func TestSharingSlowsEveryLoadAlike(t *testing.T) {
	// Load 0 runs alone for 1 s, then at half speed until load 1 has had its 1 s.
	server := New(scenarios.Backend{Capacity: 1, Overload: scenarios.Share})
	server.Submit(0, 0, 3*s)
	server.Submit(s, 1, s)
	expect(t, server, map[ID]time.Duration{1: 3 * s, 0: 4 * s})
}

func TestCancelledLoadsFreeTheirPlace(t *testing.T) {
	server := New(scenarios.Backend{Capacity: 1})
	var tickets []Ticket
	for id := range ID(4) {
		ticket, _ := server.Submit(0, id, 10*s)
		tickets = append(tickets, ticket)
	}
	if left := server.Cancel(s, 2, tickets[2]); left != 2 {
		t.Errorf("cancelling a queued load dequeued %d", left)
	}
	if promoted := server.Cancel(2*s, 0, tickets[0]); promoted != 1 {
		t.Errorf("cancelling the running load promoted %d", promoted)
	}
	expect(t, server, map[ID]time.Duration{1: 12 * s, 3: 22 * s})
}

func TestCancellingSpeedsUpThoseThatShare(t *testing.T) {
	server := New(scenarios.Backend{Capacity: 1, Overload: scenarios.Share})
	server.Submit(0, 0, 2*s)
	ticket, _ := server.Submit(0, 1, 9*s)
	server.Cancel(2*s, 1, ticket)
	expect(t, server, map[ID]time.Duration{0: 3 * s})
}
