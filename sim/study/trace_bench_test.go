package study_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/sim/study"
	"github.com/stampede/stampede/workload"
)

// BenchmarkTraceFile reads and replays a CSV of ten million lines over 100,000
// text keys. Run it with -cpu 1 for lines per CPU-second.
func BenchmarkTraceFile(b *testing.B) {
	const lines, rate = 10_000_000, 10_000
	dir := b.TempDir()
	file, err := os.Create(filepath.Join(dir, "trace.csv"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out, random, picker, at := bufio.NewWriter(file), workload.Seed(1).Stream(workload.ForArrivals), workload.Zipf(100_000, 1).Picker(0), 0.0
	fmt.Fprintln(out, "time,key")
	for range lines {
		at += random.ExpFloat64() / rate
		fmt.Fprintf(out, "%.6f,product:%08x\n", at, uint32(workload.Scramble(uint64(picker.Pick(random)))))
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	for _, c := range [][2]string{{"one", "strategies: [naive]"}, {"ten", ""}} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				source := "runs: 1\nworkload: {trace: {file: trace.csv}, ttl: 60s, latency: 100ms}\n" + c[1]
				document, err := scenarios.Read(filepath.Join(dir, "s.yaml"), strings.NewReader(source))
				if err != nil {
					b.Fatal(err)
				}
				s, err := document.Build()
				if err == nil {
					_, err = study.Compare(b.Context(), s, study.Options{Charts: true})
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(lines*float64(b.N)/b.Elapsed().Seconds(), "lines/s")
		})
	}
}
