package cmd

import (
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

const (
	// progressDelay spares quick commands a flash of a bar.
	progressDelay = 400 * time.Millisecond
	progressTick  = 100 * time.Millisecond
	progressSteps = 10_000
)

// showProgress draws a bar with the time left, if standard error is a terminal.
// It polls for the fraction done, and for any details, until stop is called, which clears the bar.
func showProgress(command *cobra.Command, label string, fraction func() float64, details ...func() string) (stop func()) {
	stderr, ok := command.ErrOrStderr().(*os.File)
	if !ok || !term.IsTerminal(int(stderr.Fd())) {
		return func() {}
	}
	started, stopping := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		select {
		case <-time.After(progressDelay):
			drawProgress(stderr, label, started, fraction, details, stopping)
		case <-stopping:
		}
	})
	return sync.OnceFunc(func() {
		close(stopping)
		drawing.Wait()
	})
}

func drawProgress(stderr *os.File, label string, started time.Time, fraction func() float64, details []func() string, stopping <-chan struct{}) {
	bars := mpb.New(mpb.WithOutput(stderr), mpb.WithWidth(40), mpb.WithRefreshRate(progressTick))
	after := []decor.Decorator{decor.NewAverageETA(decor.ET_STYLE_GO, started, nil), decor.Name(" left")}
	for _, detail := range details {
		after = append(after, decor.Any(func(decor.Statistics) string { return detail() }))
	}
	bar := bars.AddBar(progressSteps,
		mpb.PrependDecorators(decor.Name(label+" "), decor.Percentage(decor.WC{W: 4})),
		mpb.AppendDecorators(after...))
	defer bars.Wait()
	defer bar.Abort(true)
	ticks := time.NewTicker(progressTick)
	defer ticks.Stop()
	for {
		// A full bar would count as complete and stay on the screen.
		bar.SetCurrent(min(int64(fraction()*progressSteps), progressSteps-1))
		select {
		case <-ticks.C:
		case <-stopping:
			return
		}
	}
}
