package fields

import (
	"io"
	"mime"
	"mime/multipart"
	"strings"
)

// addMultipart records each part called name that is not a file.
func (v *Value) addMultipart(text, contentType, name string) error {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil || strings.Contains(strings.ToLower(contentType), "boundary*") {
		return ErrUnreadable
	}
	before := *v
	parts := multipart.NewReader(strings.NewReader(text), params["boundary"])
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body cut short
			return nil
		}
		if err == nil {
			err = v.addPart(part, name)
		}
		switch {
		case err == nil:
		case *v != before || err == ErrUnreadable: //nolint:errorlint // never wrapped
			// A streaming backend acts on a field before it meets the fault.
			return ErrUnreadable
		default:
			return ErrMalformed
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
