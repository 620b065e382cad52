package servertest

import "testing"

// Left to chance, 500 of Linux's ports would have several repeats.
func TestAFreeAddressIsNotGivenOutAgain(t *testing.T) {
	given := map[string]bool{}
	for range 500 {
		address := FreeAddress(t)
		if given[address] {
			t.Fatalf("%s came again after %d", address, len(given))
		}
		given[address] = true
	}
}
