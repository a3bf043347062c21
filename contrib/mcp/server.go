package acpmcp

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

const (
	serverName = "host"
	maxCalls   = 64
)

var errEnded = errors.New("the session has ended")

// Open opens a session that has the tools, and serves them until it ends.
//
// It adds an MCP server named "host" to a copy of cfg and passes that to open,
// which is usually an agent's NewSession method. To reopen a session, pass a
// function that calls ReopenSession. The error of open is returned as it is:
// [driver.ErrUnsupported] if the agent does not offer MCP over HTTP.
func Open(ctx context.Context, open func(context.Context, driver.SessionConfig) (*driver.Session, error), cfg driver.SessionConfig, tools ...Tool) (*driver.Session, error) {
	if slices.ContainsFunc(cfg.MCPServers, hasOurName) {
		return nil, fmt.Errorf("acpmcp: the session already has an MCP server named %q", serverName)
	}
	s, err := start(tools)
	if err != nil {
		return nil, err
	}
	defer func() {
		if s.session.Load() == nil { // open failed or panicked
			s.stop()
		}
	}()
	cfg.MCPServers = append(slices.Clip(cfg.MCPServers), s.config())
	session, err := open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s.session.Store(session)
	ended := session.Done()
	go func() {
		<-ended
		s.stop()
	}()
	return session, nil
}

// Serve is for a session that you do not open yourself, such as one of a
// pool's runs. Put config in that one session's MCPServers, and call stop when
// the session is over. Stop cancels the calls that are running and waits for
// them, so a tool must not call it.
func Serve(tools ...Tool) (config *acp.MCPServerHTTP, stop func(), err error) {
	s, err := start(tools)
	if err != nil {
		return nil, nil, err
	}
	return s.config(), sync.OnceFunc(s.stop), nil
}

func hasOurName(config acp.MCPServer) bool {
	switch config := config.(type) {
	case *acp.MCPServerHTTP:
		return config != nil && config.Name == serverName
	case *acp.MCPServerSSE:
		return config != nil && config.Name == serverName
	case *acp.MCPServerStdio:
		return config != nil && config.Name == serverName
	}
	return false
}

// A server serves the tools of one session.
type server struct {
	mcp           *mcp.Server
	http          *http.Server
	url           string
	authorization string                         // the header's value
	session       atomic.Pointer[driver.Session] // nil until Open has it
	calls         chan struct{}                  // a semaphore
	life          context.Context
	end           context.CancelFunc
	running       sync.WaitGroup // the accept loop and its connections
}

func start(tools []Tool) (*server, error) {
	s := &server{
		mcp:           mcp.NewServer(&mcp.Implementation{Name: serverName, Version: "1"}, nil),
		authorization: "Bearer " + rand.Text(),
		calls:         make(chan struct{}, maxCalls),
	}
	if err := s.add(tools); err != nil {
		return nil, fmt.Errorf("acpmcp: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("acpmcp: %w", err)
	}
	s.url = "http://" + listener.Addr().String() + "/mcp"
	s.life, s.end = context.WithCancel(context.Background())
	s.http = &http.Server{
		// The handler keeps MCP sessions, or it could not match a cancel to its call.
		Handler:           s.authorize(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, nil)),
		ReadHeaderTimeout: time.Minute,
		ConnState:         s.countConnection,
	}
	s.running.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("acpmcp: the tools are no longer served", "error", err)
		}
	})
	return s, nil
}

func (s *server) config() *acp.MCPServerHTTP {
	return &acp.MCPServerHTTP{Name: serverName, URL: s.url, Headers: []acp.HTTPHeader{{Name: "Authorization", Value: s.authorization}}}
}

func (s *server) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(s.authorization)) != 1 {
			http.Error(w, "this needs the session's token", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.running.Done()
	}
}

// beginCall admits a call. Its context ends with ctx or with the server.
func (s *server) beginCall(ctx context.Context) (_ context.Context, done func(), err error) {
	// A session's Done, which stops the server, can come well after its Err.
	if session := s.session.Load(); s.life.Err() != nil || session != nil && session.Err() != nil {
		return nil, nil, errEnded
	}
	select {
	case s.calls <- struct{}{}:
	default:
		return nil, nil, fmt.Errorf("%d tool calls are running already", maxCalls)
	}
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(s.life, cancel)
	return ctx, func() {
		detach()
		cancel()
		<-s.calls
	}, nil
}

func (s *server) stop() {
	s.end()
	_ = s.http.Close() // it can only report that the listener is closed already
	s.running.Wait()   // so that no MCP session begins after the loop below
	for session := range s.mcp.Sessions() {
		_ = session.Close() // waits for its calls
	}
}
