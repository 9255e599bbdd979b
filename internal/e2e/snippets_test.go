package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stint/stint/internal/e2e/harness"
)

func TestTheServicesClientsDoAsTheDocsSay(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/service.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := map[string][]string{}
	for _, match := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks[match[1]] = append(blocks[match[1]], match[2])
	}
	policy := harness.File(t, "stint.yaml", blocks["yaml"][0])
	run := func(token, program, file, code string) string {
		service := harness.Env{"STINT_TOKEN=" + token}.Serve(t, "--policy", policy)
		cmd := exec.CommandContext(t.Context(), program, harness.File(t, file, strings.ReplaceAll(code, "http://127.0.0.1:8080", service.URL)))
		var stderr strings.Builder
		cmd.Env, cmd.Stderr = append(os.Environ(), "STINT_TOKEN="+token, "no_proxy=127.0.0.1"), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, &stderr)
		}
		return string(out)
	}

	curl := blocks["sh"][0]
	expectJSON(t, run("", "sh", "ask.sh", curl), blocks["json"][0])
	expectJSON(t, run("", "sh", "ask.sh", strings.Replace(curl, "sms", "mms", 1)), blocks["json"][1])

	// Each ends with a comment that shows what it prints.
	for language, program := range map[string][2]string{"python": {"python3", "client.py"}, "js": {"node", "client.mjs"}} {
		code := blocks[language][0]
		want := regexp.MustCompile(`(?:#|//) (.*\n)$`).FindStringSubmatch(code)[1]
		if got := run("sesame", program[0], program[1], code); got != want {
			t.Errorf("%s printed %q, want %q", language, got, want)
		}
	}
}

// expectJSON compares all but the text of a receipt.
func expectJSON(t *testing.T, got, want string) {
	t.Helper()
	receipt := regexp.MustCompile(`"receipt": ?"[^"]+"`)
	var values [2]any
	for i, text := range []string{got, want} {
		if err := json.Unmarshal([]byte(receipt.ReplaceAllString(text, `"receipt":""`)), &values[i]); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
	}
	if !reflect.DeepEqual(values[0], values[1]) {
		t.Errorf("got %s, and the docs show %s", got, want)
	}
}
