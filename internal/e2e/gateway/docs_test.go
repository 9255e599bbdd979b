package gateway

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stint/stint/internal/testserver"
)

const root = "../../../"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheDocsShowTheFiles(t *testing.T) {
	page := read(t, root+"docs/gateways.md")
	for _, name := range []string{"nginx", "traefik", "caddy"} {
		paths, _ := filepath.Glob(root + "deploy/" + name + "/*")
		if len(paths) == 0 {
			t.Errorf("deploy has no files for %s", name)
		}
		for _, path := range paths {
			if !strings.Contains(page, "\n"+read(t, path)+"```") {
				t.Errorf("the page does not show %s as it is", path)
			}
		}
	}
}

// blocks returns the code in one language under a heading of the page.
func blocks(t *testing.T, heading, language string) (code []string) {
	t.Helper()
	_, section, _ := strings.Cut(read(t, root+"docs/gateways.md"), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		code = append(code, match[1])
	}
	if code == nil {
		t.Fatalf("the page has no %s under %q", language, heading)
	}
	return code
}

// diffs returns the changes that the page shows under a heading.
func diffs(t *testing.T, heading string) (edits []testserver.Edit) {
	t.Helper()
	for _, diff := range blocks(t, heading, "diff") {
		var e testserver.Edit
		for line := range strings.Lines(diff) {
			if line[0] != '+' {
				e.Old += line[1:]
			}
			if line[0] != '-' {
				e.New += line[1:]
			}
		}
		edits = append(edits, e)
	}
	return edits
}
