package cloud_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/blobstore/internal/cloud"
	"github.com/skeplake/skep/internal/testkit/emulator"
	st "github.com/skeplake/skep/internal/testkit/storetest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func TestS3ConflictIsNeitherWonNorLost(t *testing.T) {
	s, proxy := behindProxy(t, emulator.FakeS3)
	proxy.MeddleOnce(emulator.IsConditional, emulator.Reply(http.StatusConflict, "<Error><Code>ConditionalRequestConflict</Code></Error>"))
	testenv.Check(t, s.PutIfAbsent(t.Context(), "key", []byte("mine")))
	st.WantContent(t, s, "key", []byte("mine"))
}

func TestS3FailedUploadLeavesNoPartsAndPrintsNothing(t *testing.T) {
	s, proxy := behindProxy(t, emulator.FakeS3)
	var printed bytes.Buffer
	log.SetOutput(&printed)
	defer log.SetOutput(os.Stderr)
	secondPart := func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" }
	completion := func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") }
	data := st.Noise(11 << 20)

	for _, request := range []func(*http.Request) bool{secondPart, completion} {
		proxy.MeddleOnce(request, emulator.Reply(http.StatusForbidden, ""))
		st.WantError(t, "a refused request", s.Put(t.Context(), "key", data), fs.ErrPermission)
	}
	ctx, cancel := context.WithCancel(t.Context())
	proxy.MeddleOnce(secondPart, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		cancel()
		next.ServeHTTP(w, r)
	})
	st.WantError(t, "a cancelled upload", s.Put(ctx, "key", data), context.Canceled)

	// A batch sends parts before the object has ended.
	for name, end := range map[string]func(blobstore.Upload, context.CancelFunc) error{
		"abort":   func(u blobstore.Upload, _ context.CancelFunc) error { u.Abort(); return fs.ErrClosed },
		"cancel":  func(u blobstore.Upload, cancel context.CancelFunc) error { cancel(); return u.Close() },
		"refusal": func(u blobstore.Upload, _ context.CancelFunc) error { return u.Close() },
	} {
		if name == "refusal" {
			proxy.MeddleOnce(secondPart, emulator.Reply(http.StatusForbidden, ""))
		}
		ctx, cancel := context.WithCancel(t.Context())
		batch := s.NewBatch()
		upload, err := batch.Create(ctx, name)
		testenv.Check(t, err)
		_, err = upload.Write(data)
		testenv.Check(t, err)
		if errors.Join(end(upload, cancel), batch.Sync(t.Context())) == nil {
			t.Errorf("%s: the upload succeeded", name)
		}
		cancel()
	}

	st.WantKeys(t, s)
	reply, err := http.Get(proxy.Endpoint + "/" + emulator.Bucket + "?uploads")
	testenv.Check(t, err)
	defer reply.Body.Close()
	unfinished, err := io.ReadAll(reply.Body)
	_, folder := blobstore.Split(s.Location())
	if err != nil || reply.StatusCode != http.StatusOK || bytes.Contains(unfinished, []byte("<Key>"+folder+"/")) {
		t.Errorf("unfinished uploads: %s %s, %v", reply.Status, unfinished, err)
	}
	if printed.Len() > 0 {
		t.Errorf("printed %q", &printed)
	}
}

func TestS3SendsAPartWhileTheObjectIsOpen(t *testing.T) {
	s, proxy := behindProxy(t, emulator.FakeS3)
	arrived := make(chan struct{})
	proxy.MeddleOnce(isLaterPart, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		close(arrived)
		next.ServeHTTP(w, r)
	})
	batch, data := s.NewBatch(), st.Noise(16<<20+1)
	upload, err := batch.Create(t.Context(), "key")
	testenv.Check(t, err)
	for piece := range slices.Chunk(data, 100_001) {
		_, err = upload.Write(piece)
		testenv.Check(t, err)
	}
	<-arrived
	testenv.Check(t, batch.Sync(t.Context())) // which does not wait for an open upload
	st.WantKeys(t, s)
	testenv.Check(t, errors.Join(upload.Close(), batch.Sync(t.Context())))
	st.WantContent(t, s, "key", data)
}

func TestS3DeleteDropsAConditionThatTheStoreLacks(t *testing.T) {
	s, proxy := behindProxy(t, emulator.FakeS3)
	st.Fill(t, s, "key")
	info, err := s.Stat(t.Context(), "key")
	testenv.Check(t, err)
	conditional := func(r *http.Request) bool { return r.Header.Get("If-Match") != "" }
	fired := proxy.MeddleOnce(conditional, emulator.Reply(http.StatusNotImplemented, ""))
	testenv.Check(t, s.DeleteIfUnchanged(t.Context(), info))
	st.WantKeys(t, s)
	wantFired(t, fired)
}

func TestS3ListsKeysThatXMLCannotHold(t *testing.T) {
	s, proxy := behindProxy(t, emulator.FakeS3)
	proxy.Meddle(emulator.ListAsAmazon)
	keys := []string{"d=\uffff/f", "d=\x01/f", "d=a b+c%41&/f"}
	st.Fill(t, s, keys...)
	st.WantKeys(t, s, keys...)
	dirs := st.Keys(t, s, "", blobstore.ListOptions{Shallow: true})
	if want := []string{"d=\x01/", "d=a b+c%41&/", "d=\uffff/"}; !slices.Equal(dirs, want) {
		t.Errorf("the directories are %q, want %q", dirs, want)
	}
	st.WantKeys(t, s.Sub("d=\uffff"), "f")
}

func TestS3FollowsTheClockOfTheStore(t *testing.T) {
	s, proxy := behindProxy(t, emulator.FakeS3)
	proxy.Meddle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		now := time.Now().Add(time.Hour).UTC()
		if signed, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")); now.Sub(signed) < time.Minute {
			r.Header.Del("X-Amz-Date") // the emulator has the true time
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Date", now.Format(http.TimeFormat))
		emulator.Reply(http.StatusForbidden, "<Error><Code>RequestTimeTooSkewed</Code></Error>")(w, r, next)
	})
	st.Fill(t, s, "key")
}

func TestS3DirectoryBucketIsRefusedByName(t *testing.T) {
	behindProxy(t, emulator.FakeS3)
	_, err := blobstore.Open(t.Context(), "s3://lake--usw2-az1--x-s3/warehouse")
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "directory bucket") {
		t.Errorf("error is %v", err)
	}
}

func TestS3MaxAttemptsHoldsForThrottlingToo(t *testing.T) {
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	s, proxy := behindProxy(t, emulator.FakeS3)
	requests := meddleWithFirst(proxy, 100, anyRequest, emulator.Reply(http.StatusServiceUnavailable, ""))
	if _, err := s.Get(t.Context(), "key"); err == nil || requests.Load() != 2 {
		t.Errorf("error is %v after %d requests, want one after 2", err, requests.Load())
	}
}

func TestS3StalledCredentialRefreshIsRetried(t *testing.T) {
	const keys = `{"AccessKeyId": "a", "SecretAccessKey": "s", "Token": "t", "Expiration": "2001-01-01T00:00:00Z"}`
	const role = `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
		<AccessKeyId>a</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
		<Expiration>2001-01-01T00:00:00Z</Expiration>
		</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`
	for source, reply := range map[string]string{"container": keys, "web identity": role} {
		t.Run(source, func(t *testing.T) {
			server := emulator.ForTest(t, emulator.FakeS3)
			issuer := server.Proxy(t)
			emulator.Setenv(t, server.Endpoint)
			t.Setenv("AWS_ACCESS_KEY_ID", "")
			t.Setenv("AWS_SECRET_ACCESS_KEY", "")
			if source == "container" {
				t.Setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "")
				t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", issuer.Endpoint)
			} else {
				token := filepath.Join(t.TempDir(), "token")
				testenv.Check(t, os.WriteFile(token, []byte("dummy"), 0o600))
				t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", token)
				t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/dummy")
				t.Setenv("AWS_ENDPOINT_URL_STS", issuer.Endpoint)
			}
			// The keys have expired, so each request needs new ones. Every other refresh stalls.
			var refreshes atomic.Int32
			issuer.Meddle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if refreshes.Add(1)%2 == 1 {
					emulator.Stall(w, r, next)
				}
				emulator.Reply(http.StatusOK, reply)(w, r, next)
			})
			s, err := blobstore.Open(cloud.AdjustPolicy(t.Context(), impatient), server.URL)
			testenv.Check(t, err)
			st.Fill(t, s, "key")
			if refreshes.Load() < 4 {
				t.Errorf("there were %d refreshes, want a stalled and a good one for each of two uses", refreshes.Load())
			}
		})
	}
}

func TestS3WrongRegionNamesTheRightOne(t *testing.T) {
	s, proxy := behindProxy(t, emulator.FakeS3)
	proxy.Meddle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
		emulator.Reply(http.StatusMovedPermanently, "<Error><Code>PermanentRedirect</Code></Error>")(w, r, next)
	})
	for method, err := range tryEverything(t.Context(), s) {
		if err == nil || !strings.Contains(err.Error(), "AWS_REGION=eu-west-3") {
			t.Errorf("%s: error is %v, want the region", method, err)
		}
	}
}

func TestS3BrokenCredentialProgramIsNotQuoted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a Unix shell")
	}
	s, _ := behindProxy(t, emulator.FakeS3)
	settings := filepath.Join(t.TempDir(), "config")
	testenv.Check(t, os.WriteFile(settings, []byte("[default]\ncredential_process = echo hunter2\n"), 0o600))
	t.Setenv("AWS_CONFIG_FILE", settings)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	_, err := blobstore.Open(t.Context(), s.Location())
	if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "credential_process") {
		t.Errorf("error is %v", err)
	}
}
