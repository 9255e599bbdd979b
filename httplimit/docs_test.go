package httplimit_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualsCodeIsTheExamples(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	examples := read("example_test.go")
	blocks := regexp.MustCompile("```go (.*?) ```").FindAllStringSubmatch(read("../docs/middleware.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(examples, block[1]) {
			t.Errorf("no example runs this: %s", block[1])
		}
	}
}
