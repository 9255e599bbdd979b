package fields

import (
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/stint/stint/internal/budget"
)

// Types is a set of the media types that carry fields.
type Types uint8

// The members of [Types].
const (
	Form Types = 1 << iota
	Multipart
	JSON
)

// TypesOf returns what any Content-Type line claims, however loosely.
func TypesOf(header http.Header) Types {
	var types Types
	for _, line := range header["Content-Type"] {
		line, _, _ = strings.Cut(line, ";")
		line = strings.ToLower(strings.TrimSpace(line))
		if strings.Contains(line, "x-www-form-urlencoded") {
			types |= Form
		}
		if strings.Contains(line, "multipart/") {
			types |= Multipart
		}
		if strings.HasSuffix(line, "/json") || strings.HasSuffix(line, "+json") && !strings.Contains(line, "grpc") {
			types |= JSON
		}
	}
	return types
}

// A Body is a request body, ready to be searched.
type Body struct {
	text         string
	compressed   string // as sent, if that is not text
	contentTypes []string
	types        Types
}

// NewBody undoes a gzip or deflate Content-Encoding. It returns ErrTooLarge if
// the body is over limit before or after, and ErrUnreadable for any other encoding.
// What it unpacks is charged to account, which may be nil.
func NewBody(sent string, header http.Header, limit int64, account *budget.Account) (Body, error) {
	if int64(len(sent)) > limit {
		return Body{}, ErrTooLarge
	}
	b := Body{text: sent, contentTypes: header["Content-Type"], types: TypesOf(header)}
	encoding := strings.ToLower(strings.TrimSpace(strings.Join(header["Content-Encoding"], ",")))
	if sent == "" || encoding == "" || encoding == "identity" {
		return b, nil
	}
	plain, err := decompressor(encoding, strings.NewReader(sent))
	if err != nil {
		return Body{}, ErrUnreadable
	}
	b.compressed = sent
	if b.text, err = ReadAll(account.Meter(plain), limit); err != nil && !errors.Is(err, ErrTooLarge) && !errors.Is(err, budget.ErrSpent) {
		err = ErrUnreadable
	}
	return b, err
}

func decompressor(encoding string, r io.Reader) (io.Reader, error) {
	switch encoding {
	case "gzip", "x-gzip":
		return gzip.NewReader(r)
	case "deflate":
		return zlib.NewReader(r)
	}
	return nil, ErrUnreadable
}

// ReadAll returns all that it read of r, with r's error, or with ErrTooLarge
// as soon as that is more than limit bytes.
func ReadAll(r io.Reader, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, min(limit, math.MaxInt64-1)+1))
	if err == nil && int64(len(data)) > limit {
		err = ErrTooLarge
	}
	return string(data), err
}

// AddBody records each occurrence of the folded, dotted name in b: as JSON
// whatever its type claims, and as a form or multipart if it claims to be one.
func (v *Value) AddBody(b *Body, name string) error {
	if b.text == "" && b.compressed == "" {
		return nil
	}
	if b.compressed != "" {
		// A backend that ignores Content-Encoding can find fields in the bytes
		// as sent. That they are malformed is to be expected.
		if err := v.addText(b, b.compressed, name); err != nil && !errors.Is(err, ErrMalformed) {
			return err
		}
	}
	return v.addText(b, b.text, name)
}

// addText returns ErrMalformed only if no way of reading text finds the field:
// a form may start with a brace, and JSON may claim to be multipart.
func (v *Value) addText(b *Body, text, name string) error {
	var inJSON, inForm, inParts Value
	jsonErr := inJSON.addJSON(text, name)
	if b.types&Form != 0 || len(b.contentTypes) == 0 {
		inForm.AddForm(text, name)
	}
	var partsErr error
	if b.types&Multipart != 0 {
		partsErr = inParts.addMultipart(text, b.contentTypes, name)
	}
	for _, err := range [...]error{jsonErr, partsErr} {
		if err != nil && !errors.Is(err, ErrMalformed) {
			return err
		}
	}
	if jsonErr != nil {
		inJSON = Value{} // a forgiving parser may find another value past the fault
	}
	if !inJSON.seen && !inForm.seen && !inParts.seen {
		return cmp.Or(jsonErr, partsErr)
	}
	for _, found := range [...]Value{inJSON, inForm, inParts} {
		if found.seen {
			v.Add(found.text)
			v.doubt = cmp.Or(v.doubt, found.doubt)
		}
	}
	return nil
}
