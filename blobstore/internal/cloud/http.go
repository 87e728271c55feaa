package cloud

import (
	"context"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"
)

// Transport is an [http.RoundTripper].
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip calls t.
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// Transport returns one with connections of its own, which ends a request that stalls.
func (p *Policy) Transport() Transport {
	var dialer net.Dialer
	TuneDialer(&dialer)
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext,
		ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
	}
	p.TuneTransport(base)
	return func(r *http.Request) (*http.Response, error) {
		return p.Watch(r.Context(), r.Body, func(ctx context.Context, body io.Reader) (*http.Response, error) {
			sent := r.WithContext(ctx)
			if r.Body != nil && r.Body != http.NoBody {
				sent.Body = struct {
					io.Reader
					io.Closer
				}{body, r.Body}
				sent.GetBody = nil // or the transport could send a copy that is not watched
			}
			return base.RoundTrip(sent)
		})
	}
}

// TuneTransport keeps a connection for each parallel upload.
func (p *Policy) TuneTransport(t *http.Transport) {
	t.MaxIdleConnsPerHost = uploadDescriptors
	t.IdleConnTimeout = 15 * time.Second // a store has no Close
	// HTTP/2 keeps the connection of a request that is given up, so the next try would use the same dead one.
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: p.Idle / 3, PingTimeout: p.Idle / 2}
}

// TuneDialer leaves the time limit to [Policy.Watch].
func TuneDialer(d *net.Dialer) {
	d.Timeout = 0
	d.Control = func(_, _ string, socket syscall.RawConn) error { return socket.Control(limitUnsent) }
}
