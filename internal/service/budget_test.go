package service

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stint/stint/internal/budget"
)

func TestOnlyLargeCallsAreTurnedAwayFromASpentBudget(t *testing.T) {
	r, shared := newRig(t, sitePolicy), budget.New(slog.New(slog.DiscardHandler))
	_ = shared.Open().Charge(2 * budget.Shared)
	for padding, want := range map[int]int{0: http.StatusOK, budget.Allowance: http.StatusServiceUnavailable} {
		body := strings.NewReader(`{"checks":{"rule":"lax"}}` + strings.Repeat(" ", padding))
		r.do(httptest.NewRequestWithContext(budget.With(t.Context(), shared.Open()), http.MethodPost, "/v1/decide", body)).is(want)
	}
}
