package recorded

import (
	"fmt"

	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/internal/units"
)

// Report says what was read from one file, and what was not.
type Report struct {
	File string `json:"file"`
	Kind Kind   `json:"kind"`
	// Used counts the lines or points that gave data; Unrelated, sound lines that hold none.
	Used      int64 `json:"used"`
	Unrelated int64 `json:"unrelated"`
	// Skipped counts the lines that could not be read.
	Skipped      int64    `json:"skipped"`
	FirstSkipped *BadLine `json:"first_skipped,omitempty"`
	// OutOfOrder counts the lines that are earlier than the line before.
	OutOfOrder int64 `json:"out_of_order"`
	// Notes say how the file was understood; Warnings, where that may mislead.
	Notes    []string `json:"notes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// BadLine is a line that could not be read.
type BadLine struct {
	Line  int    `json:"line"`
	Cause string `json:"cause"`
	// Text may be personal data.
	Text string `json:"-"`
}

// Skips words the skipped lines, or is empty if there are none.
func (r *Report) Skips() string {
	if r.Skipped == 0 {
		return ""
	}
	return fmt.Sprintf("skipped %s; the first is line %d: %s", Counted(r.Skipped, "bad line"), r.FirstSkipped.Line, r.FirstSkipped.Cause)
}

// Counted writes a number with its noun: "1 key", "1,200 keys".
func Counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return units.Grouped(float64(n)) + " " + noun
}

func (in *input) notef(format string, args ...any) {
	in.report.Notes = append(in.report.Notes, fmt.Sprintf(format, args...))
}

func (in *input) warnf(format string, args ...any) {
	in.report.Warnings = append(in.report.Warnings, fmt.Sprintf(format, args...))
}

// Bad lines are many when they are over both a few and a share of all lines.
const (
	fewBadLines = 3
	badShare    = 0.05
)

// bad counts a line that cannot be read. It gives up early on a file that is mostly such lines.
func (in *input) bad(line []byte, cause string) error {
	const patience = 10_000
	r := in.report
	if r.Skipped++; r.FirstSkipped == nil {
		r.FirstSkipped = &BadLine{Line: in.Line, Cause: cause, Text: text.Shorten(string(line[:min(len(line), 1000)]), 200)}
	}
	if r.Skipped >= patience && r.Skipped > r.Used+r.Unrelated {
		return in.verdict()
	}
	return nil
}

// verdict is called after the last line. It refuses a file with many bad lines, or no good one.
func (in *input) verdict() error {
	r := in.report
	all := r.Used + r.Unrelated + r.Skipped
	switch {
	case in.Err() != nil:
		return in.Err()
	case r.Skipped > r.Used || r.Skipped > fewBadLines && float64(r.Skipped) > badShare*float64(all):
		return in.Faultf(r.FirstSkipped.Line, "%s; %s of %s cannot be read as %s. %s", r.FirstSkipped.Cause,
			units.Grouped(float64(r.Skipped)), Counted(all, "line"), r.Kind.Describe(), in.layoutFix())
	case r.Used == 0:
		return in.Faultf(0, "has no data when read as %s. %s", r.Kind.Describe(), in.layoutFix())
	}
	return nil
}

func (in *input) layoutFix() string {
	switch in.report.Kind {
	case AccessLog:
		return "Give the server's own format with " + in.Option("log_format", "'…'")
	case JSONLines:
		return "Give one object a line, and name its fields with " + in.Option("time_field", "NAME") + " and " + in.Option("key_field", "NAME")
	case RequestTable, SeriesTable, Samples:
		return "Mend those lines, or name the columns in order with " + in.Option("columns", "NAME,NAME")
	}
	return "Check the file, or name its format with " + in.Option("kind", "NAME")
}
