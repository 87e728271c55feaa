package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/skeplake/skep/internal/testkit/emulator"
	"github.com/skeplake/skep/internal/testkit/loopback"
)

// startS3 runs an emulator, and sends the trial's output there, from this process and those that it starts.
func (t *trial) startS3(ctx context.Context) (stop func(), err error) {
	server, err := emulator.Start(ctx, emulator.SeaweedFS, t.work)
	if err != nil {
		return nil, err
	}
	endpoint, stop := server.Endpoint, server.Close
	if t.latency > 0 {
		proxy := delayingProxy(strings.TrimPrefix(endpoint, "http://"), t.latency)
		endpoint = proxy.URL
		stop = func() {
			proxy.Close()
			server.Close()
		}
	}
	for _, setting := range loopback.Env(endpoint) {
		name, value, _ := strings.Cut(setting, "=")
		os.Setenv(name, value)
	}
	t.root = server.URL
	return stop, nil
}

// delayingProxy holds each request for a while, and then passes it to a server on loopback.
func delayingProxy(host string, delay time.Duration) *httptest.Server {
	next := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	next.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		next.ServeHTTP(w, r)
	}))
}
