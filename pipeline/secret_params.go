package pipeline

import (
	"fmt"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/mask"
)

// IsSecret reports whether a parameter, or a part of it, is the user, password or query of a URL in some option,
// or is in an option that is redacted.
func (s *Study) IsSecret(param string) bool {
	for _, part := range s.Params.Lookup(param).Leaves() {
		value := fmt.Sprint(part.Scalar)
		if strings.Contains(value, "://") {
			continue // a whole URL can be shown without its credentials
		}
		for _, in := range s.Instances {
			for option, shown := range in.redacted {
				if strings.Contains(in.text(option), value) && !strings.Contains(shown, value) && len(value) >= mask.MinLength {
					return true
				}
			}
			for _, option := range in.node.Leaves() {
				if text, _ := option.Scalar.(string); strings.Contains(text, value) && !strings.Contains(escape.Credentials(text), value) {
					return true
				}
			}
		}
	}
	return false
}
