package jsonscan

import (
	"bytes"
	"fmt"
)

// Scalar is the text of a JSON string or number, for a field that writers give as either. Null is empty.
type Scalar string

// UnmarshalJSON refuses a list or an object.
func (s *Scalar) UnmarshalJSON(data []byte) (err error) {
	data = bytes.TrimSpace(data)
	switch {
	case len(data) == 0 || string(data) == "null":
		data = nil
	case data[0] == '"' && len(data) > 1:
		data, err = Unquote(data)
	case data[0] == '[' || data[0] == '{':
		return fmt.Errorf("%.40s is neither a text nor a number", data)
	}
	*s = Scalar(data)
	return err
}
