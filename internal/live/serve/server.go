package serve

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	json "github.com/goccy/go-json"
	"golang.org/x/sync/errgroup"

	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

const (
	// MaxBodyBytes is the largest request that the server reads.
	MaxBodyBytes = 64 << 20
	// headerPatience is how long a client may take to send its headers.
	headerPatience = 30 * time.Second
	// word is the text of every generated token.
	word = " a"
)

// Server answers for one simulated cluster. It always generates max_tokens tokens.
type Server struct {
	engine      *engine
	name        string
	model       []byte // as a JSON string
	maxModelLen int64
	seed        maphash.Seed
	replies     atomic.Int64
}

// New returns a server for a cluster, which calls itself model. It answers while [Server.Run] runs.
func New(config sim.Config, model string) (*Server, error) {
	e, err := newEngine(config)
	if err != nil {
		return nil, err
	}
	name, err := json.Marshal(model)
	return &Server{engine: e, name: model, model: name, maxModelLen: int64(config.MaxModelLen), seed: maphash.MakeSeed()}, err
}

// Run serves on the listener until ctx is done.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_ = s.engine.writeMetrics(w, s.name) // it fails only if the client has left
	})
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%s,"object":"model","owned_by":"simulator","max_model_len":%d}]}`, s.model, s.maxModelLen)
	})
	routes.HandleFunc("POST /v1/completions", func(w http.ResponseWriter, r *http.Request) { s.complete(w, r, false) })
	routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) { s.complete(w, r, true) })
	server := &http.Server{Handler: routes, ReadHeaderTimeout: headerPatience}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		s.engine.run(ctx)
		return server.Close()
	})
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request, chat bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is over the limit of %d bytes", MaxBodyBytes))
		return
	}
	var asked completionRequest
	var request sim.Request
	if err == nil {
		err = json.Unmarshal(body, &asked)
	}
	if err == nil {
		request, err = asked.simulated(chat, s.maxModelLen, s.seed)
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}

	object, choice := "text_completion", `"text":"%s"`
	switch {
	case chat && asked.Stream:
		object, choice = "chat.completion.chunk", `"delta":{"role":"assistant","content":"%s"}`
	case chat:
		object, choice = "chat.completion", `"message":{"role":"assistant","content":"%s"}`
	}
	opening := fmt.Sprintf(`{"id":"cmpl-%d","object":"%s","created":%d,"model":%s,"choices":[`, s.replies.Add(1), object, time.Now().Unix(), s.model)
	withText := func(text, finish string) string {
		return opening + `{"index":0,` + fmt.Sprintf(choice, text) + `,"finish_reason":` + finish + `}]`
	}
	usage := func(cached int32) string {
		return fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`,
			request.InputTokens, request.OutputTokens, int64(request.InputTokens)+int64(request.OutputTokens), cached)
	}

	if !asked.Stream {
		if cached, err := s.engine.generate(r.Context(), request, func(bool) error { return nil }); err == nil {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintln(w, withText(strings.Repeat(word, int(request.OutputTokens)), `"length"`)+usage(cached))
		}
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	chunks := map[bool]string{false: "data: " + withText(word, "null") + "}\n\n", true: "data: " + withText(word, `"length"`) + "}\n\n"}
	stream := http.NewResponseController(w)
	cached, err := s.engine.generate(r.Context(), request, func(last bool) error {
		if _, err := io.WriteString(w, chunks[last]); err != nil {
			return err
		}
		return stream.Flush()
	})
	if err != nil {
		return // the client has left
	}
	if asked.StreamOptions.IncludeUsage {
		fmt.Fprintf(w, "data: %s]%s\n\n", opening, usage(cached))
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func refuse(w http.ResponseWriter, code int, why error) {
	message, _ := json.Marshal(why.Error()) // a string always encodes
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"error":{"message":%s,"type":"invalid_request_error","code":%d}}`+"\n", message, code)
}
