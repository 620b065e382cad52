package cmd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stampede/stampede/internal/metrics"
)

var (
	fencedBlock  = regexp.MustCompile("(?ms)^```(\\S*) *(\\S*)\n(.*?)^```$")
	expectedExit = regexp.MustCompile(`# exits (\d+)`)
	localLink    = regexp.MustCompile(`\]\(([^):]*?)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func forEachPage(t *testing.T, check func(t *testing.T, path, page string)) {
	paths, _ := filepath.Glob("../docs/*.md") // the pattern is valid
	for _, path := range append(paths, "../README.md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			check(t, path, readPage(t, path))
		})
	}
}

// Each page is followed in a directory of its own that holds a copy of docs/. A
// fenced block with a file name is saved under it. In sh blocks, each line that
// starts with "stampede" must exit 0, or N if it says "# exits N".
func TestCommandsInTheDocsWork(t *testing.T) {
	forEachPage(t, func(t *testing.T, _, page string) {
		dir := t.TempDir()
		if err := os.CopyFS(filepath.Join(dir, "docs"), os.DirFS("../docs")); err != nil {
			t.Fatal(err)
		}
		for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
			language, file, body := block[1], block[2], block[3]
			if file != "" {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(body), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			for line := range strings.Lines(strings.ReplaceAll(body, "\\\n", "")) {
				if language == "sh" && strings.HasPrefix(line, "stampede ") {
					runDocumented(t, dir, line)
				}
			}
		}
	})
}

func runDocumented(t *testing.T, dir, line string) {
	want, got := "0", 0
	if stated := expectedExit.FindStringSubmatch(line); stated != nil {
		want = stated[1]
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", line)
	shell.Dir = dir
	output, err := shell.CombinedOutput()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = failed.ExitCode(), nil
	}
	if err != nil || strconv.Itoa(got) != want {
		t.Errorf("%sexited %d, want %s: %v\n%.2000s", line, got, want, err, output)
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	forEachPage(t, func(t *testing.T, path, page string) {
		for _, link := range localLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
			target, found := page, link[2] == ""
			if link[1] != "" {
				target = readPage(t, filepath.Join(filepath.Dir(path), link[1]))
			}
			for _, title := range heading.FindAllStringSubmatch(target, -1) {
				found = found || strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == link[2]
			}
			if !found {
				t.Errorf("%s has no heading for #%s", link[1], link[2])
			}
		}
		if name := "docs/" + filepath.Base(path); path != "../README.md" && !strings.Contains(readPage(t, "../README.md"), name) {
			t.Errorf("the README does not list %s", name)
		}
	})
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page := readPage(t, "../docs/metrics.md")
	for _, name := range metrics.Names() {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("docs/metrics.md lacks %s", name)
		}
	}
}

func TestTheChangelogOpensWithThisRelease(t *testing.T) {
	if _, newest, _ := strings.Cut(readPage(t, "../CHANGELOG.md"), "\n## "); !strings.HasPrefix(newest, fmt.Sprintln(release)) {
		t.Errorf("CHANGELOG.md does not open with %s", release)
	}
}

func TestImportsFollowTheLayout(t *testing.T) {
	const module = "github.com/stampede/stampede/"
	row := map[string]int{}
	for i, folder := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(readPage(t, "../docs/architecture.md"), -1) {
		row[folder[1]] = i + 1
	}
	rowOf := func(path string) int {
		folder, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		return row[folder]
	}
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && rowOf(imported) < max(rowOf(paths[0]), 1) {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
		}
	}
}
