package pipeline

import (
	"encoding/json"

	"github.com/studyrunner/studyrunner/internal/study/spec"
)

// WrittenOptions is [Instance.Options] without those that the spec leaves to their defaults.
func (in *Instance) WrittenOptions() map[string]any {
	options := in.Options()
	dropDefaults(in.node, options)
	return options
}

func dropDefaults(n *spec.Node, values map[string]any) {
	for _, field := range n.Entries() {
		if field.Value.IsDefault() {
			delete(values, field.Key)
		} else if nested, ok := values[field.Key].(map[string]any); ok {
			dropDefaults(field.Value, nested)
		}
	}
}

// StoredParam returns the value that a parameter had for the stored result, or nil if that does not record it.
// It does where an expression read the parameter, or an option was the whole of it.
func (r *Result) StoredParam(name string) json.RawMessage {
	if r.Manifest == nil {
		return nil
	}
	if value := r.Manifest.Params[name]; value != nil {
		return value
	}
	return storedAt(r.node, r.Manifest.Options, name)
}

func storedAt(n *spec.Node, stored map[string]json.RawMessage, param string) json.RawMessage {
	for _, field := range n.Entries() {
		value := stored[field.Key]
		if field.Value.Param != param {
			var nested map[string]json.RawMessage
			_ = json.Unmarshal(value, &nested) // anything but a mapping leaves it empty
			value = storedAt(field.Value, nested, param)
		}
		if value != nil {
			return value
		}
	}
	return nil
}
