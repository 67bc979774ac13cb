package replay

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/mask"
)

const (
	// maxMessageBytes bounds the error text that is kept for each request.
	maxMessageBytes = 300
	// fragmentBytes is the shortest piece of a secret that is hidden on its own.
	// Servers quote the ends of a key that they reject, and logs get cut.
	fragmentBytes = 8
	hidden        = "[hidden]"
)

// Secrets are strings that must reach no artefact, log or error, even when a server echoes them.
type Secrets struct {
	// keys are known to be secret, so pieces of them are hidden too.
	keys []string
	// values only may be, and are hidden where they stand whole.
	values []string
}

// SecretsOf returns the target's key, its headers' values and the credentials in its URL, its body and the
// arguments of a command, in each spelling that they travel in.
func SecretsOf(target Target, args ...string) Secrets {
	plain := append(mask.InCommand(args...), target.Key)
	for _, value := range target.Headers {
		plain = append(plain, value)
	}
	for _, value := range BodySecrets(target.Body) {
		plain = append(plain, value)
	}
	for _, address := range slices.Concat(args, []string{target.URL}) {
		u, err := url.Parse(address)
		if err != nil {
			continue
		}
		if u.User != nil {
			password, _ := u.User.Password()
			plain = append(plain, u.User.Username(), password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		}
		plain = append(plain, u.RawQuery)
		for _, values := range u.Query() {
			plain = append(plain, values...)
		}
	}
	return Secrets{keys: spellings(plain)}
}

// BodySecrets returns the fields of a request's body that are credentials.
func BodySecrets(body map[string]json.RawMessage) map[string]string {
	secrets := map[string]string{}
	for name, raw := range body {
		var value string
		if json.Unmarshal(raw, &value) == nil && mask.IsCredential(name, value) {
			secrets[name] = value
		}
	}
	return secrets
}

// addEnvironment adds what a launched server inherits. A secret may be under any name, so only what is
// short or names a file is left visible.
func (s *Secrets) addEnvironment(env []string) {
	var values []string
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		first, _, _ := strings.Cut(value, string(os.PathListSeparator))
		_, err := os.Stat(first)
		isPath := err == nil && filepath.IsAbs(first)
		if !isPath && (len(value) >= mask.MinLength || mask.IsCredentialName(name)) {
			values = append(values, value)
		}
	}
	s.keys = append(s.keys, spellings(mask.InEnvironment(env))...)
	s.values = spellings(values)
}

// spellings returns the forms of the secrets, longest first.
func spellings(secrets []string) []string {
	var all []string
	for _, secret := range secrets {
		// Hiding a value such as the 1 of ?v=1 would only garble messages.
		if len(secret) > 2 {
			all = append(append(all, mask.Spellings(secret)...), url.QueryEscape(secret), strings.Trim(strconv.Quote(secret), `"`))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

// PublicURL returns a URL, which may hold placeholders, without its user, password and query.
func PublicURL(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	rest = rest[:strings.IndexAny(rest+"?", "?#")]
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + rest[strings.LastIndex(authority, "@")+1:]
}

// Hide returns text without the secrets, long pieces of them, or credentials in URLs.
func (s Secrets) Hide(text string) string {
	secret := make([]bool, len(text))
	for _, whole := range s.keys {
		size := min(len(whole), fragmentBytes)
		for at := 0; at+size <= len(text); at++ {
			if strings.Contains(whole, text[at:at+size]) {
				for i := range size {
					secret[at+i] = true
				}
			}
		}
	}
	var out strings.Builder
	for i := range len(text) {
		if !secret[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !secret[i-1] {
			out.WriteString(hidden)
		}
	}
	text = out.String()
	for _, value := range s.values {
		text = strings.ReplaceAll(text, value, hidden)
	}
	return escape.Credentials(text)
}

// Brief is Hide, cut to one short line.
func (s Secrets) Brief(text string) string {
	// Cutting first bounds the work; the margin keeps a secret at the final cut recognisable.
	text = strings.Join(strings.Fields(s.Hide(text[:min(len(text), 4*maxMessageBytes)])), " ")
	if len(text) > maxMessageBytes {
		text = text[:maxMessageBytes] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
