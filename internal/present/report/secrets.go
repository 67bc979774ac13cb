package report

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/mask"
)

// hidden stands in for a secret.
const hidden = "[hidden]"

// withoutSecrets returns the text of a spec file with the defaults of secret parameters hidden, and the credentials
// that it spells out. A file that has any is written anew from its nodes, since YAML has many ways to spell one value.
func withoutSecrets(text []byte, isSecret func(param string) bool) string {
	var document yaml.Node
	if yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
		return hidden // nothing says which part is safe
	}
	found := false
	eachField(document.Content[0], func(key string, params *yaml.Node) {
		if key != "params" {
			return
		}
		eachField(params, func(name string, value *yaml.Node) {
			if isSecret(name) {
				hide(value)
				found = true
			}
		})
	})
	secrets := credentialsIn(&document)
	hideWithin(&document, secrets)
	if !found && len(secrets) == 0 {
		return string(text)
	}
	var rewritten strings.Builder
	encoder := yaml.NewEncoder(&rewritten)
	encoder.SetIndent(2)
	if encoder.Encode(&document) != nil || encoder.Close() != nil {
		return hidden
	}
	return rewritten.String()
}

// credentialsIn returns the credentials in commands, comments, variables and request bodies.
// What a URL holds is left to [inert].
func credentialsIn(n *yaml.Node) []string {
	words := []string{n.HeadComment, n.Value, n.LineComment, n.FootComment}
	var secrets []string
	for i, child := range n.Content {
		secrets = append(secrets, credentialsIn(child)...)
		switch {
		case n.Kind == yaml.SequenceNode:
			words = append(words, cmp.Or(child.Alias, child).Value)
		case i%2 == 1 && slices.Contains([]string{"env", "extra_body"}, n.Content[i-1].Value):
			eachField(child, func(name string, field *yaml.Node) {
				if value := cmp.Or(field.Alias, field).Value; mask.IsCredential(name, value) && !strings.HasPrefix(value, "${") {
					secrets = append(secrets, value)
				}
			})
		}
	}
	return append(secrets, mask.InCommand(escape.Credentials(strings.Join(words, " ")))...)
}

// hideWithin replaces the secrets in every value and comment of n.
func hideWithin(n *yaml.Node, secrets []string) {
	for _, text := range []*string{&n.HeadComment, &n.Value, &n.LineComment, &n.FootComment} {
		for _, secret := range secrets {
			*text = strings.ReplaceAll(*text, secret, hidden)
		}
	}
	if strings.Contains(n.Value, hidden) {
		n.Tag = "!!str"
	}
	for _, child := range n.Content {
		hideWithin(child, secrets)
	}
}

// eachField visits the entries of a mapping, and those that `<<` merges into it.
func eachField(n *yaml.Node, visit func(key string, value *yaml.Node)) {
	switch n.Kind {
	case yaml.AliasNode:
		eachField(n.Alias, visit)
	case yaml.SequenceNode:
		for _, merged := range n.Content {
			eachField(merged, visit)
		}
	case yaml.MappingNode:
		for i := 0; i < len(n.Content); i += 2 {
			if key, value := n.Content[i], n.Content[i+1]; key.Tag == "!!merge" {
				eachField(value, visit)
			} else {
				visit(key.Value, value)
			}
		}
	}
}

// hide replaces every value in n, at its anchor if it has one.
func hide(n *yaml.Node) {
	switch n.Kind {
	case yaml.AliasNode:
		hide(n.Alias)
	case yaml.ScalarNode:
		n.Tag, n.Value, n.Style = "!!str", hidden, yaml.DoubleQuotedStyle
	default:
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode || i%2 == 1 {
				hide(child)
			}
		}
	}
}
