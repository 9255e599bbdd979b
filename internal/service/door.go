package service

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/stint/stint/internal/gate"
)

const tokenHeader = "X-Stint-Token" //nolint:gosec // a header's name

// An audience is who a route is for.
type audience uint8

const (
	anyone   audience = iota
	programs          // their headers are their own
	gateways          // their Authorization and Origin are their clients'
)

// A door keeps out callers without the token, and web pages.
type door struct {
	locked bool
	digest [sha256.Size]byte // of the token, so that comparing does not tell its length
	pages  *http.CrossOriginProtection
}

func newDoor(token string) door {
	return door{token != "", sha256.Sum256([]byte(token)), http.NewCrossOriginProtection()}
}

// admits reports whether r may use a route for an audience, and answers r if not.
func (d *door) admits(w http.ResponseWriter, r *http.Request, a audience) bool {
	switch {
	case a == anyone:
		return true
	case a == programs && d.pages.Check(r) != nil:
		gate.WriteProblem(w, http.StatusForbidden, "Web pages may not call this service; call it from a server.")
		return false
	case !d.locked, d.opensTo(r.Header.Get(tokenHeader)), a == programs && d.opensTo(bearer(r)):
		return true
	}
	detail := "Send the value of STINT_TOKEN in " + tokenHeader
	if a == programs {
		w.Header().Set("WWW-Authenticate", `Bearer realm="stint"`)
		detail += ", or as Authorization: Bearer"
	}
	gate.WriteProblem(w, http.StatusUnauthorized, detail+".")
	return false
}

func (d *door) opensTo(token string) bool {
	if token == "" {
		return false
	}
	digest := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(digest[:], d.digest[:]) == 1
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
