package fields

import (
	"io"
	"mime"
	"mime/multipart"
	"strings"
)

// addMultipart records each part called name that is not a file.
func (v *Value) addMultipart(text string, contentTypes []string, name string) error {
	// Parsers disagree on which of two boundaries counts.
	_, params, err := mime.ParseMediaType(contentTypes[0])
	if err != nil || len(contentTypes) > 1 || strings.Contains(strings.ToLower(contentTypes[0]), "boundary*") {
		return ErrUnreadable
	}
	parts := multipart.NewReader(strings.NewReader(text), params["boundary"])
	for {
		part, err := parts.NextPart()
		switch {
		case err == io.EOF: // a wrapped EOF is a body cut short
			return nil
		case err != nil && v.seen:
			// A streaming backend acts on a field before it meets the fault.
			return ErrUnreadable
		case err != nil:
			return ErrMalformed
		case v.addPart(part, name) != nil:
			return ErrUnreadable
		}
	}
}

func (v *Value) addPart(part *multipart.Part, name string) error {
	lines := part.Header["Content-Disposition"]
	if len(lines) == 0 {
		return nil
	}
	// Parsers disagree on the name of a part that has two, or an encoded one.
	_, params, err := mime.ParseMediaType(lines[0])
	lower := strings.ToLower(lines[0])
	if err != nil || len(lines) > 1 || strings.Count(lower, "name*") > strings.Count(lower, "filename*") {
		return ErrUnreadable
	}
	if params["filename"] != "" || !sameFormName(params["name"], name) {
		return nil
	}
	value, err := io.ReadAll(part)
	v.Add(string(value))
	return err
}
