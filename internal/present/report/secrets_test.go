package report_test

import (
	"strings"
	"testing"
)

func TestASecretDefaultIsNotInThePage(t *testing.T) {
	const stages = `
stages: # a remark
  call: {kind: exec, command: [go, env, "http://me:${password}@127.0.0.1/v1"]}
`
	for _, c := range []struct {
		params string
		sets   []string
	}{
		{"params: {password: hunter2, other: shown}", nil},
		{"params: {password: hunter2, other: shown}", []string{"password=another"}},
		{"params:\n  other: shown\n  password: \"hunter\\x32\"", nil},
		{"params:\n  other: shown\n  password: >-\n    hunter2", nil},
		{"params: {first: &p hunter2, password: *p, other: shown}", nil},
	} {
		page := string(pageOf(t, reportOf(t, writeStudy(t, "version: 1\n"+c.params+stages), c.sets...)))
		if strings.Contains(page, "hunter") {
			t.Errorf("with %q and %q, the page has the secret", c.params, c.sets)
		}
		if !strings.Contains(page, "other: shown") || !strings.Contains(page, "# a remark") {
			t.Errorf("with %q, the page lacks the rest of the spec", c.params)
		}
	}
}
