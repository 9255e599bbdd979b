package policyfile

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v4"
)

// jsonBody returns f as JSON, with keys in the order written. Text that is
// already a JSON object or array is taken as such.
func (d *decoder) jsonBody(f field) []byte {
	text := strings.TrimSpace(f.value.Value)
	switch {
	case isNull(f.value):
		d.mistyped(f, "a body such as {error: slow down}")
		return nil
	case !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "["):
		return d.appendJSON(nil, f)
	case !json.Valid([]byte(text)):
		d.fail(f.value, "json: this text is not valid JSON; write the body as YAML, without the quotes round it")
	}
	return []byte(text)
}

func (d *decoder) appendJSON(out []byte, f field) []byte {
	n := f.value
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.MappingNode:
		entries, _ := d.entries(f, "a mapping")
		out = append(out, '{')
		for i, e := range entries {
			out = d.appendJSON(append(appendString(appendComma(out, i), e.name), ':'), e)
		}
		return append(out, '}')
	case n.Kind == yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range items(f) {
			out = d.appendJSON(appendComma(out, i), item)
		}
		return append(out, ']')
	case tag == "!!null":
		return append(out, "null"...)
	case tag == "!!bool" || tag == "!!int" || tag == "!!float":
		// Copied, not converted: no digit is lost, and 010 is not quietly 8.
		literal := strings.ToLower(n.Value)
		if !json.Valid([]byte(literal)) {
			d.fail(n, "JSON has no number %.60s; write it in plain decimal, or quote it", n.Value)
		}
		return append(out, literal...)
	}
	text, _ := d.verbatim(f)
	return appendString(out, text)
}

func appendComma(out []byte, index int) []byte {
	if index == 0 {
		return out
	}
	return append(out, ',')
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(out, quoted...)
}
