// Package replay sends a trace to an OpenAI-compatible server and judges what came back.
//
// [Client.Replay] gives a [Recording] of raw times. [Rules.Assess] turns one into
// a verdict and has no other input, so a stored recording can be judged again
// under another SLO. [Session] joins the two to the measurements folder and to a
// launched server. Read replay.go first.
package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	json "github.com/goccy/go-json"
)

const (
	// maxRedirects bounds redirects within the server's own address.
	maxRedirects = 5
	// idleTimeout is below the 5 s after which vLLM and llama.cpp close an idle
	// connection, so that no request is written to one that is closing.
	idleTimeout = 2 * time.Second
	// maxErrorBytes is how much of a server's complaint is read.
	maxErrorBytes = 64 << 10
)

// API names an endpoint.
type API string

// The endpoints.
const (
	Completions API = "completions"
	Chat        API = "chat"
)

func (a API) path() string {
	if a == Chat {
		return "/chat/completions"
	}
	return "/completions"
}

// Target says where requests go and what they look like.
type Target struct {
	// URL is the server, its /v1 root, or the endpoint itself.
	URL   string
	Model string
	API   API
	// Text sends words in place of token ids. Chat always does.
	Text bool
	// Body holds more fields for each request; null removes one of ours.
	Body map[string]json.RawMessage
	// Key is a bearer token. It and the values of Headers are secrets.
	Key     string
	Headers map[string]string
}

// Endpoint returns the address that requests are posted to. Its errors do not quote the URL.
func Endpoint(address string, api API) (*url.URL, error) {
	u, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	path := strings.TrimRight(u.Path, "/")
	switch {
	case strings.HasSuffix(path, Chat.path()) && api != Chat:
		return nil, errors.New("the URL is a chat endpoint: set api: chat")
	case strings.HasSuffix(path, api.path()):
	case strings.HasSuffix(path, Completions.path()):
		return nil, errors.New("the URL is a completions endpoint, but api is chat")
	case strings.HasSuffix(path, "/v1"):
		path += api.path()
	default:
		path += "/v1" + api.path()
	}
	u.Path, u.RawPath = path, ""
	return u, nil
}

func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("not a URL of the form http://host:port or https://host, with any special characters of a password percent-encoded")
	}
	return u, nil
}

// Client talks to one server, directly: it uses no proxy, sets no limit on
// connections and repeats no request.
type Client struct {
	target   Target
	endpoint *url.URL
	header   http.Header
	http     *http.Client
	secrets  Secrets
	fields   []byte // the part of a body that every request shares
	ruler    ruler
	dialect  dialect
	// A request written to a connection that the server is closing would fail, or
	// have to be sent twice. llama.cpp promises to keep a connection and then closes
	// it after each stream, so connections are reused only once another kind of
	// server has answered, and only until one of them breaks.
	keepsAlive, brokeOne atomic.Bool
}

// Dialer opens a connection. Tests use one to stay in memory.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// NewClient returns a client that has not connected yet. dial may be nil.
func NewClient(target Target, dial Dialer) (*Client, error) {
	endpoint, err := Endpoint(target.URL, target.API)
	if err != nil {
		return nil, err
	}
	target.Text = target.Text || target.API == Chat
	c := &Client{
		target: target, endpoint: endpoint, secrets: SecretsOf(target), ruler: ruler{perWord: 1},
		header: http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}},
	}
	if target.Key != "" {
		c.header.Set("Authorization", "Bearer "+target.Key)
	}
	for name, value := range target.Headers {
		c.header.Set(name, value)
	}
	c.fields, err = sharedFields(target)
	if err != nil {
		return nil, err
	}
	// HTTP/2 would put every stream behind one connection's flow control, and
	// compression would hold tokens back.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	c.http = &http.Client{
		Transport: &http.Transport{
			DialContext: dial, Protocols: &protocols, DisableCompression: true,
			MaxIdleConnsPerHost: MaxPending, IdleConnTimeout: idleTimeout,
		},
		CheckRedirect: stayOnServer,
	}
	return c, nil
}

func stayOnServer(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// statusError is a reply other than 200.
type statusError struct {
	code int
	body string
}

func (e *statusError) Error() string {
	if e.code/100 == 3 {
		return fmt.Sprintf("status %d: a redirect away from the server's address is not followed", e.code)
	}
	return strings.TrimSuffix(fmt.Sprintf("status %d: %s", e.code, e.body), ": ")
}

// do returns the body of a 200 reply. Its errors may hold secrets.
func (c *Client) do(ctx context.Context, method string, u *url.URL, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if u.Scheme == c.endpoint.Scheme && u.Host == c.endpoint.Host {
		request.Header = c.header.Clone()
	}
	request.Close = !c.keepsAlive.Load() || c.brokeOne.Load()
	reply, err := c.http.Do(request)
	if err != nil {
		if !request.Close && ctx.Err() == nil {
			c.brokeOne.Store(true)
		}
		return nil, errors.Unwrap(err) // a *url.Error, which quotes the URL
	}
	c.keepsAlive.Store(reply.Header.Get("Server") != "llama.cpp")
	if reply.StatusCode != http.StatusOK {
		defer reply.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorBytes)) // the status is the error
		return nil, &statusError{reply.StatusCode, strings.TrimSpace(string(text))}
	}
	return reply.Body, nil
}
