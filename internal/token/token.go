// Package token checks the shared secret that a listener asks of its callers.
package token

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// A Lock opens to one token.
type Lock struct {
	set    bool
	digest [sha256.Size]byte // so that comparing does not tell the token's length
}

// NewLock returns the Lock of a token, which is "" if there is none.
func NewLock(token string) Lock { return Lock{token != "", sha256.Sum256([]byte(token))} }

// IsSet reports whether there is a token to ask for.
func (l *Lock) IsSet() bool { return l.set }

// OpensTo reports whether token is the right one. An empty one never is.
func (l *Lock) OpensTo(token string) bool {
	if token == "" {
		return false
	}
	digest := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(digest[:], l.digest[:]) == 1
}

// Bearer returns the token in r's Authorization header, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
