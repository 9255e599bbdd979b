package policy_test

import (
	"fmt"

	"github.com/stint/stint/policy"
)

func ExampleParse() {
	_, err := policy.Parse("policy.yaml", []byte(`rules:
  - name: login
    match: {method: PSOT}
    limt: 5/15m
    lockout: 20
`))
	fmt.Println(err)
	// Output:
	// policy.yaml:3:21: method: unknown method "PSOT"; did you mean "POST"?
	// policy.yaml:4:5: unknown key "limt" in a rule; did you mean "limit"?
	// policy.yaml:5:14: lockout: "20" is not a valid duration: it has no unit; write 20s for seconds or 20m for minutes
}
