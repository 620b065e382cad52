package study

import "sync"

// Stages tells how far work has come that is done in batches, such as a search.
// Its zero value is ready, and a nil Stages does nothing.
type Stages struct {
	mutex    sync.Mutex
	from, to float64
	batch    *Progress
}

// Begin starts a batch that takes the work from one fraction of the whole to
// another. The result follows the batch, if it is handed to Repeat.
func (s *Stages) Begin(from, to float64) *Progress {
	if s == nil {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.from, s.to, s.batch = from, to, &Progress{}
	return s.batch
}

// Fraction returns the part of the whole that is done.
func (s *Stages) Fraction() float64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.batch == nil {
		return 0
	}
	return min(s.from+(s.to-s.from)*s.batch.Fraction(), 1)
}
