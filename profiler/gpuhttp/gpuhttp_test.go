package gpuhttp

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func answer(h *Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func assertRefused(t *testing.T, w *httptest.ResponseRecorder, status int, cause string) {
	t.Helper()
	assert.Equal(t, status, w.Code, cause)
	assert.Contains(t, w.Body.String(), cause)
	assert.NotEmpty(t, w.Header().Get("X-Go-Pprof"))
	assert.Empty(t, w.Header().Get("Content-Disposition"))
}

func get(query string) *http.Request { return httptest.NewRequest(http.MethodGet, "/?"+query, nil) }

func TestRefusals(t *testing.T) {
	for query, cause := range map[string]string{
		"seconds=":                     `seconds="": give a number`,
		"seconds=0":                    "above zero",
		"seconds=-1":                   "above zero",
		"seconds=NaN":                  "above zero",
		"seconds=5s":                   `"5s"`,
		"seconds=Inf":                  "at most 300 seconds",
		"seconds=300.5":                "at most 300 seconds",
		"seconds=1&seconds=2":          "several values",
		"seconds=1;format=x":           "semicolon",
		"seconds=%zz":                  "%zz",
		"second=1":                     "unknown parameter",
		"profile=cpu":                  "time, heap, block or idle",
		"profile=heap&format=perfetto": "only the format pprof",
		"profile=block&stacks=false":   "chooses its own events",
		"last=10":                      "such as 10s",
		"last=-1s":                     "above zero",
		"last=1s&seconds=1":            "what the flight recorder has",
		"last=1s&profile=heap":         "what the flight recorder has",
		"format=json":                  "perfetto",
		"format=":                      "perfetto",
		"stacks=maybe":                 "true or false",
		"trace=kernal":                 "did you mean kernel",
		"trace=,":                      "selects nothing",
	} {
		assertRefused(t, answer(&Handler{}, get(query)), http.StatusBadRequest, cause)
	}
	assertRefused(t, answer(&Handler{MaxDuration: time.Second}, get("seconds=2")), http.StatusBadRequest, "at most 1 ")
	assertRefused(t, answer(&Handler{}, get("last=1s")), http.StatusNotImplemented, "set its Flight")
	assertRefused(t, answer(&Handler{MaxDuration: -1}, get("")), http.StatusInternalServerError, "MaxDuration")
	assertRefused(t, answer(&Handler{}, httptest.NewRequest(http.MethodHead, "/", nil)),
		http.StatusMethodNotAllowed, "GET")

	// A ResponseRecorder, like some middleware, has no deadline to extend.
	ctx := context.WithValue(t.Context(), http.ServerContextKey, &http.Server{WriteTimeout: time.Second})
	assertRefused(t, answer(&Handler{}, get("seconds=2").WithContext(ctx)), http.StatusBadRequest, "WriteTimeout")
}

func TestDurations(t *testing.T) {
	for _, test := range []struct {
		query         string
		longest, want time.Duration
	}{
		{"", time.Hour, 30 * time.Second},
		{"", time.Second, time.Second},
		{"seconds=0.25", time.Second, 250 * time.Millisecond},
		{"seconds=10&seconds=10", 10 * time.Second, 10 * time.Second},
		{"seconds=9223372036.854775807", math.MaxInt64, math.MaxInt64},
	} {
		q, err := parseQuery(test.query, test.longest)
		require.NoError(t, err)
		assert.Equal(t, test.want, q.duration, test.query)
	}
}

func TestPipeIsBoundedUntilStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipe()
		go func() {
			for range 10 {
				_, _ = p.Write(make([]byte, pipeBytes))
			}
			p.close(io.ErrClosedPipe)
		}()
		synctest.Wait()
		assert.Equal(t, pipeBytes, p.data.Len())
		p.admitAll()
		synctest.Wait()
		assert.Equal(t, 10*pipeBytes, p.data.Len())
		n, err := io.Copy(io.Discard, p)
		assert.EqualValues(t, 10*pipeBytes, n)
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
}
