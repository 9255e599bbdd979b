package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/stint/stint/internal/fields"
	"github.com/stint/stint/internal/request"
	"github.com/stint/stint/internal/rules"
)

// buffers hold bodies on their way in, and answers on their way out.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// largestKept keeps one large call from pinning its memory in the pool.
const largestKept = 64 << 10

func recycle(buf *bytes.Buffer) {
	if buf.Cap() <= largestKept {
		buf.Reset()
		buffers.Put(buf)
	}
}

// maxCall leaves room for a request's body of max_body bytes, each of which JSON
// may spell with three, and for the rest.
func maxCall(set *rules.Set) int64 {
	return 1<<20 + 3*min(cmp.Or(set.Spec().Reading.MaxBody, request.DefaultMaxBody), math.MaxInt64/4)
}

// A value is a piece of valid JSON. Null counts as absent.
type value struct{ gjson.Result }

// readJSON reads the body of a call as JSON, whatever its Content-Type claims.
func readJSON(w http.ResponseWriter, r *http.Request, limit int64) (value, error) {
	buf := buffers.Get().(*bytes.Buffer)
	defer recycle(buf)
	var err error
	if r.ContentLength <= limit {
		_, err = buf.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	}
	data := bytes.TrimPrefix(buf.Bytes(), []byte("\uFEFF"))
	switch _, capped := errors.AsType[*http.MaxBytesError](err); {
	case capped || r.ContentLength > limit:
		return value{}, tooLarge("is over the limit of %d bytes", limit)
	case err != nil:
		return value{}, wrong("broke off, or came too slowly")
	case len(data) == 0:
		return value{}, wrong("is empty; send a JSON object")
	case !utf8.Valid(data):
		return value{}, wrong("is not UTF-8")
	case !json.Valid(data): // unlike gjson's check, it bounds the depth
		return value{}, syntaxMistake(data)
	}
	return value{gjson.Parse(string(data))}, nil
}

func syntaxMistake(data []byte) error {
	err := json.Unmarshal(data, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("%w, at byte %d", err, syntax.Offset)
	}
	return wrong("is not valid JSON: %v", err)
}

func (v value) given() bool { return v.Type != gjson.Null }

// members calls read on each member of an object, until one is wrong.
func (v value) members(read func(name string, member value) error) (err error) {
	if v.given() && !v.IsObject() {
		return wrong("must be a JSON object")
	}
	if !v.given() {
		return nil
	}
	v.ForEach(func(name, member gjson.Result) bool {
		if err = read(name.Str, value{member}); err != nil {
			err = within(fmt.Sprintf("%.64s", cmp.Or(name.Str, `""`)), err)
		}
		return err == nil
	})
	return err
}

// fields is members for an object that has only the given names, in any letter
// case, each once. It passes on those that are not null, spelt as given.
func (v value) fields(names []string, read func(name string, field value) error) error {
	var seen uint
	return v.members(func(name string, field value) error {
		i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
		switch {
		case i < 0:
			return wrong("there is no such field here; use %s", strings.Join(names, ", "))
		case seen&(1<<i) != 0:
			return wrong("is given twice")
		}
		seen |= 1 << i
		if !field.given() {
			return nil
		}
		return read(names[i], field)
	})
}

// items calls read on each of at most limit items. Wherever a list fits, so does
// one value.
func (v value) items(limit int, read func(value) error) (err error) {
	if !v.IsArray() {
		return read(v)
	}
	i := 0
	v.ForEach(func(_, item gjson.Result) bool {
		if i == limit {
			err = tooLarge("has more than the limit of %d items", limit)
		} else if err = read(value{item}); err != nil {
			err = within("["+strconv.Itoa(i)+"]", err)
		}
		i++
		return err == nil
	})
	return err
}

// text reads a scalar as a rule would from a JSON body, so 42.0 is the key "42".
func (v value) text() (string, error) {
	switch v.Type {
	case gjson.JSON:
		return "", wrong("must be a string or a number")
	case gjson.Number:
		return fields.Number(v.Raw), nil
	default:
		return v.String(), nil
	}
}

// texts appends the texts of at most limit items to list.
func (v value) texts(list []string, limit int) ([]string, error) {
	err := v.items(limit, func(item value) error {
		text, err := item.text()
		list = append(list, text)
		return err
	})
	return list, err
}

// whole reads a whole number, in quotes or not. One that overflows is as good
// as the largest.
func (v value) whole() (int64, error) {
	n, err := strconv.ParseInt(fields.Number(strings.TrimSpace(cmp.Or(v.Str, v.Raw))), 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, wrong("must be a whole number")
	}
	return n, nil
}

// maxHeaderLines is far above what any server lets through.
const maxHeaderLines = 10_000

// header reads names, each with one line or a list of them.
func (v value) header() (http.Header, error) {
	header, lines := http.Header{}, 0
	err := v.members(func(name string, member value) error {
		return member.items(maxHeaderLines, func(item value) error {
			if lines++; lines > maxHeaderLines {
				return tooLarge("is past the limit of %d header lines", maxHeaderLines)
			}
			line, err := item.text()
			if item.given() {
				header.Add(strings.TrimSpace(name), strings.TrimSpace(line))
			}
			return err
		})
	})
	return header, err
}
