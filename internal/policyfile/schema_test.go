package policyfile

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

// schemaAt compiles the part of the editors' schema that pointer leads to.
func schemaAt(t *testing.T, pointer string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../policy/schema.json#" + pointer)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// validate does what an editor does: it reads YAML as JSON, and then asks the schema.
func validate(schema *jsonschema.Schema, text string) error {
	var document any
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	if document, err = jsonschema.UnmarshalJSON(bytes.NewReader(encoded)); err != nil {
		return err
	}
	return schema.Validate(document)
}

func TestTheSchemaHasTheLoadersKeys(t *testing.T) {
	pointers := map[*Section]string{
		topSection: "", ruleSection: "/definitions/rule", matchSection: "/definitions/match",
		outcomeSection: "/definitions/outcome", overrideSection: "/definitions/override",
		refusalSection: "/definitions/refusal", identitySection: "/definitions/identity", jwtSection: "/definitions/jwt",
		testSection: "/definitions/test", stepSection: "/definitions/step",
		defaultsSection: "/definitions/defaults", responseSection: "/definitions/response",
	}
	for _, section := range Sections() {
		pointer, ok := pointers[section]
		if !ok {
			t.Errorf("define %s in policy/schema.json, and point to it here", section.Name)
			continue
		}
		schema := schemaAt(t, pointer)
		got, want := slices.Sorted(maps.Keys(schema.Properties)), slices.Sorted(slices.Values(section.Keys))
		if !slices.Equal(got, want) || schema.AdditionalProperties != false {
			t.Errorf("%s: policy/schema.json has %v, want %v and no others", section.Name, got, want)
		}
		for key, property := range schema.Properties {
			if property.Description == "" {
				t.Errorf("%s of %s has no description", key, section.Name)
			}
		}
	}
}

func wordsOf[T any](c choices[T]) (words []any) {
	for _, one := range c {
		words = append(words, one.word)
	}
	return words
}

func TestTheSchemaOffersTheLoadersWords(t *testing.T) {
	for pointer, words := range map[string][]any{
		"/properties/headers":                         wordsOf(dialects),
		"/definitions/rule/properties/algorithm":      wordsOf(algorithms),
		"/definitions/rule/properties/on_missing":     wordsOf(missings),
		"/definitions/rule/properties/on_store_error": wordsOf(fallbacks),
		"/definitions/rule/properties/mode":           wordsOf(shadowModes),
		"/definitions/identity/properties/normalize":  wordsOf(normalizers),
		"/definitions/verdict":                        wordsOf(verdicts),
	} {
		schema := schemaAt(t, pointer)
		if got := schema.AnyOf[0].Enum.Values; !slices.Equal(got, words) {
			t.Errorf("%s offers %v, want %v", pointer, got, words)
		}
		for _, word := range words {
			if err := schema.Validate(strings.ToUpper(word.(string))); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestEveryPolicyInTheRepositoryFitsTheSchema(t *testing.T) {
	schema, repository := schemaAt(t, ""), os.DirFS("../..")
	block, isPolicy := regexp.MustCompile("(?s)```ya?ml\n(.*?)```"), regexp.MustCompile(`(?m)^rules:`)
	found := 0
	err := fs.WalkDir(repository, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".md") && !strings.HasSuffix(path, ".yaml") {
			return err
		}
		data, err := fs.ReadFile(repository, path)
		texts := [][]string{{"", string(data)}}
		if strings.HasSuffix(path, ".md") {
			texts = block.FindAllStringSubmatch(string(data), -1)
		}
		for _, text := range texts {
			if !isPolicy.MatchString(text[1]) {
				continue
			}
			found++
			if err := validate(schema, text[1]); err != nil {
				t.Errorf("%s:\n%s\n%v", path, text[1], err)
			}
		}
		return err
	})
	if err != nil || found < 13 {
		t.Errorf("found %d policies: %v", found, err)
	}
}

func TestTheSchemaTakesTheLoadersSpellings(t *testing.T) {
	schema := schemaAt(t, "")
	policies := append(slices.Collect(maps.Values(spellings)),
		"deny: 2001:db8::/32",
		"rules: []\nmax_body: 1.5 mb\nipv6_prefix: '56'\ncase_sensitive: 'True'",
		"rules: {name: 404, limit: '1,000 requests per 1.5 h', cost: '1_000', key: [], match: Manual}",
		"rules: {name: a, limit: 10r/s, algorithm: BUCKET, burst: 20, overrides: {when: {query.v: [1, true]}, limit: Unlimited}}",
		"rules: {name: a, limit: 0, algorithm: concurrent, lease: .5 minutes, match: {}, refusal: {json: [], headers: {X-A: 1}}}",
		"identities: {用户: {from: Body.a.b}}\nrules: {name: a, limit: 3/forever, distinct: 用户, match: {method: m-search, host: '[::1]'}}",
	)
	for _, text := range policies {
		mustParse(t, text)
		if err := validate(schema, text); err != nil {
			t.Errorf("%s\n%v", text, err)
		}
	}
}

// leftToTheLoader holds words of the errors that are left to the loader: they
// compare two places, parse a value in full, or look outside the file.
var leftToTheLoader = []string{
	"second YAML document", "as a tag", "line 2 is already named", "given twice", "verify tokens", "captures {id}",
	"under identities", `unknown identity "usr"; did you mean "user"?`, `did you mean "path"?`, "never fits",
	"cannot change the period", "set algorithm: bucket", "at most 1000", "100 years", "cannot carry a body",
	"10.0.0.0/33", "300.0.0.1", "office", "not a size", "calendar", "per minute, hour", "out of range", "{id", "RE2",
	`did you mean "POST"?`, `"a\x1b[2J" holds a control character`, "one line", "not valid JSON", "follows from the body",
	"STINT_TEST_NEVER_SET", "absent.pem", "XX", "IANA",
	"expects nothing", "does nothing", "with its offset", "past 50 years", "held requests", "repeat less", "start the URL",
	"no rule is named", "describes a refusal", "not a shadow rule", "a request has one body", `"10.0.0.256" is not an IP`,
	"does not fit a request", "one for each part",
}

func TestTheSchemaRefusesTheLoadersMistakes(t *testing.T) {
	schema := schemaAt(t, "")
	unseen := map[string]bool{}
	for _, m := range mistakes {
		if validate(schema, strings.Replace(m.policy, "‸", "", 1)) != nil {
			continue
		}
		if unseen[m.want] = true; !slices.Contains(leftToTheLoader, m.want) {
			t.Errorf("the schema lets this through, where the loader says %q:\n%s", m.want, m.policy)
		}
	}
	for _, want := range leftToTheLoader {
		if !unseen[want] {
			t.Errorf("%q is no longer left to the loader", want)
		}
	}
}
