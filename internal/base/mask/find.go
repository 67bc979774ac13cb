package mask

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

var (
	credentialName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^key$|(secret|password|passwd)$|(^|[_-])((access|api|auth)?token|credentials?|(api|access|private|secret|master)[_-]?keys?|auth|authorization|sig|signature)$`)
	})
	// vagueName matches names that a credential may have, but so may other things, as SORT_KEY does.
	vagueName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[_-])(key|pat|pass|token|secret)([_-]|$)`)
	})
	// keyText matches one long word of the alphabets that generated keys use.
	keyText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w+/=-]{20,}$`) })
	// notSecret matches a path, and a tokenizer's special token.
	notSecret = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(/.*|<.*>|\[.*\])$`) })
	urlText   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w+://[^\s"']+`) })
	// curlPassword matches one that is written out, and not a shell's variable.
	curlPassword = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\s(?:-[a-zA-Z]*[uU]\s*|--(?:proxy-)?user[\s=])["']?[^\s:"']*:([^\s"'$][^\s"']{7,})`)
	})
)

// IsCredential reports whether a variable looks like one, as HF_TOKEN and OPENAI_API_KEY do. A path
// or a tokenizer's special token does not.
func IsCredential(name, value string) bool {
	if len(value) < MinLength {
		return false
	}
	if IsCredentialName(name) {
		return !notSecret().MatchString(value) || looksGenerated(value)
	}
	return vagueName().MatchString(name) && !notSecret().MatchString(value) && looksGenerated(value)
}

// looksGenerated reports whether a value is a long word that often changes between digits, capitals and small letters.
func looksGenerated(value string) bool {
	sort := func(c byte) [2]bool { return [2]bool{unicode.IsDigit(rune(c)), unicode.IsUpper(rune(c))} }
	changes := 0
	for i := 1; i < len(value); i++ {
		if sort(value[i]) != sort(value[i-1]) {
			changes++
		}
	}
	return 4*changes >= len(value) && keyText().MatchString(value)
}

// IsCredentialName is IsCredential for any value.
func IsCredentialName(name string) bool { return credentialName().MatchString(name) }

// InEnvironment returns the secrets among NAME=value pairs: credentials, and those of [InURLs].
func InEnvironment(env []string) []string {
	var secrets []string
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if IsCredential(name, value) {
			secrets = append(secrets, value)
		}
		secrets = append(secrets, InURLs(value)...)
	}
	return secrets
}

// InCommand returns the credentials in a command: those of URLs, and the values of names such as --api-key,
// HF_TOKEN and the header Authorization, and curl's password, also inside a shell's command line or JSON.
func InCommand(args ...string) []string {
	secrets := InURLs(args...)
	line := strings.NewReplacer(`\":`, ": ", `":`, ": ", `':`, ": ", `\"`, " ").Replace(strings.Join(args, " "))
	if strings.Contains(line, "curl") {
		for _, found := range curlPassword().FindAllStringSubmatch(strings.Join(args, " "), -1) {
			secrets = append(secrets, found[1])
		}
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n\"';", r) })
	words = slices.DeleteFunc(words, func(word string) bool { return word == "Bearer" || word == "Basic" })
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		if header, rest, found := strings.Cut(name, ":"); found {
			name, value, joined = header, word[len(name)-len(rest):], true
		}
		if value == "" && (joined || strings.HasPrefix(word, "-")) && i+1 < len(words) {
			value = words[i+1]
		}
		if IsCredential(strings.TrimLeft(name, "-"), value) && !strings.ContainsAny(value[:1], "$-{") {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// InURLs returns the users and passwords of the URLs in the texts, and the credentials in their queries.
func InURLs(texts ...string) []string {
	var secrets []string
	add := func(parts ...string) {
		for _, part := range parts {
			if len(part) >= MinLength {
				secrets = append(secrets, part)
			}
		}
	}
	for _, text := range texts {
		for _, found := range urlsIn(text) {
			_, rest, _ := strings.Cut(found, "://")
			authority, _, _ := strings.Cut(rest, "/")
			user := authority[:max(0, strings.LastIndex(authority, "@"))]
			_, password, _ := strings.Cut(user, ":")
			decoded, _ := url.PathUnescape(password)
			_, query, _ := strings.Cut(rest, "?")
			add(user, password, decoded)
			secrets = append(secrets, InEnvironment(strings.Split(query, "&"))...)
		}
	}
	return secrets
}

// Queries returns the whole queries of the URLs in the texts. One may hold a secret under any name, so it
// is worth masking in a log, though not in data.
func Queries(texts ...string) []string {
	var queries []string
	for _, found := range urlsIn(strings.Join(texts, " ")) {
		if _, query, _ := strings.Cut(found, "?"); len(query) >= MinLength {
			queries = append(queries, query)
		}
	}
	return queries
}

func urlsIn(text string) []string {
	if !strings.Contains(text, "://") {
		return nil
	}
	return urlText().FindAllString(text, -1)
}
