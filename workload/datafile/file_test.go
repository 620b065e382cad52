package datafile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
)

func open(t testing.TB, content string) (*File, error) {
	f, err := Open(t.Context(), StandardInput, Env{Stdin: strings.NewReader(content)})
	if err == nil {
		t.Cleanup(f.Close)
	}
	return f, err
}

func linesOf(t *testing.T, content string) (lines []string, err error) {
	f, err := open(t, content)
	if err != nil {
		return nil, err
	}
	for line := f.Next(); line != nil; line = f.Next() {
		lines = append(lines, string(line))
	}
	return lines, f.Err()
}

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return out.String()
}

func TestEncodingsGiveTheSameLines(t *testing.T) {
	const clean = "café,1\nb,2\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	encoder, _ := zstd.NewWriter(nil)
	for name, content := range map[string]string{
		"plain": clean, "BOM": "\ufeff" + clean, "UTF-16": utf16, "CRLF": "café,1\r\nb,2\r\n", "CR": "café,1\rb,2",
		"blank lines": "\n \ncafé,1\n\n\nb,2", "gzip": gzipped(clean), "joined gzip": gzipped("café,1\n") + gzipped("b,2\n"),
		"zstd": string(encoder.EncodeAll([]byte(clean), nil)), "gzip of UTF-16": gzipped(utf16),
	} {
		if lines, err := linesOf(t, content); err != nil || !slices.Equal(lines, []string{"café,1", "b,2"}) {
			t.Errorf("%s: got %q, %v", name, lines, err)
		}
	}
}

func TestALineMayBeLongerThanTheBuffer(t *testing.T) {
	want := []string{"a", strings.Repeat("x", MaxLine-1), "b"}
	if lines, err := linesOf(t, strings.Join(want, "\n")); err != nil || !slices.Equal(lines, want) {
		t.Errorf("got %d lines, %v", len(lines), err)
	}
}

func TestUnreadableFilesNameTheCause(t *testing.T) {
	whole := gzipped(strings.Repeat("1,a\n", 1000))
	for want, content := range map[string]string{
		"is empty":    " \n\n",
		"is not text": "PK\x03\x04\x00\x00",
		"is cut off":  whole[:len(whole)-10],
		"standard input:2: the line is longer than the limit of 8 MiB": "a\n" + strings.Repeat("x", MaxLine+1),
	} {
		_, err := linesOf(t, content)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCancellingAbandonsABlockedPipe(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	defer w.Close()
	go func() {
		_, _ = io.WriteString(w, "1,a\n") // returns once Open is reading
		cancel()
	}()
	if _, err := Open(ctx, StandardInput, Env{Stdin: r}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
