package replay

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/stint/stint/internal/redact"
	"github.com/stint/stint/internal/rules"
)

// keyLabel spells a caller for a report, which people pass around.
func keyLabel(key []rules.Value) string {
	if len(key) == 0 {
		return "everyone"
	}
	parts := make([]string, len(key))
	for i, v := range key {
		switch {
		case v.Fallback:
			parts[i] = fmt.Sprintf("%s (no %s)", v.Text, v.Part)
		case redact.IsSecret(v.Part.Source):
			sum := sha256.Sum256([]byte(v.Text))
			parts[i] = fmt.Sprintf("sha256:%x", sum[:4])
		default:
			parts[i] = v.Text
		}
	}
	return label(strings.Join(parts, " "))
}
