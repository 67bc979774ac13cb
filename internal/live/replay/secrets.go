package replay

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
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
type Secrets []string

// SecretsOf returns the key, the headers' values and the credentials in the
// target's URL and any other URLs, in each spelling that they travel in.
func SecretsOf(target Target, urls ...string) Secrets {
	plain := []string{target.Key}
	for _, value := range target.Headers {
		plain = append(plain, value)
	}
	for _, address := range append(urls, target.URL) {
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
	var all Secrets
	for _, secret := range plain {
		// Hiding a value such as the 1 of ?v=1 would only garble messages.
		if len(secret) > 2 {
			all = append(all, secret, url.QueryEscape(secret), strings.Trim(strconv.Quote(secret), `"`))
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
	for _, whole := range s {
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
	return escape.Credentials(out.String())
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
