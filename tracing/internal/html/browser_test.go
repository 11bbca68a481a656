package html

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

type object = map[string]any

// browser drives one tab of headless Chromium, by the DevTools protocol over a pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	// These tell of the page that was opened last.
	loaded             bool
	requests, problems []string
}

func startBrowser(t *testing.T) *browser {
	path, err := exec.LookPath(cmp.Or(os.Getenv("GPUPROF_CHROMIUM"), "chromium"))
	if err != nil || runtime.GOOS == "windows" {
		sdktest.Skip(t, "needs Unix, and chromium on the path or in GPUPROF_CHROMIUM")
	}
	cmd := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(), "--disable-gpu",
		"--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, theirReplies, err := os.Pipe()
	require.NoError(t, err)
	// Wait returns when all of Chromium's processes have let go of its output, and so of its folder.
	var log bytes.Buffer
	cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []*os.File{theirCommands, theirReplies}, &log, 10*time.Second
	require.NoError(t, errors.Join(cmd.Start(), theirCommands.Close(), theirReplies.Close(),
		replies.SetDeadline(time.Now().Add(3*time.Minute))))
	t.Cleanup(func() {
		_, _ = commands.Close(), replies.Close() // which asks it to quit
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		if err := cmd.Wait(); t.Failed() {
			t.Logf("Chromium ended with %v:\n%.2000s", err, &log)
		}
	})
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	b.session = b.call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"].(string)
	for _, domain := range []string{"Page", "Runtime", "Network", "Log"} {
		b.call(domain+".enable", object{})
	}
	b.call("Emulation.setDeviceMetricsOverride", object{
		"width": 1200, "height": 800, "deviceScaleFactor": 1, "mobile": false,
	})
	return b
}

type message struct {
	ID                    int
	Method                string
	Params, Result, Error object
}

func (b *browser) receive() (m message) {
	text, err := b.replies.ReadBytes(0)
	require.NoError(b.t, err)
	require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		b.requests = append(b.requests, m.Params["request"].(object)["url"].(string))
	case "Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening":
		b.problems = append(b.problems, string(text))
	}
	return m
}

func (b *browser) call(method string, params object) object {
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	require.NoError(b.t, err)
	for {
		if m := b.receive(); m.ID == b.lastID {
			require.Nil(b.t, m.Error, method)
			return m.Result
		}
	}
}

// run opens a page from a file, for a subtest. The page must make no request, and
// have no error, also none of its security policy.
func (b *browser) run(name string, html []byte, test func(t *testing.T)) {
	parent := b.t
	defer func() { b.t = parent }()
	parent.Run(name, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "page.html")
		require.NoError(t, os.WriteFile(path, html, 0o600))
		b.t, b.loaded, b.requests, b.problems = t, false, nil, nil
		b.call("Page.navigate", object{"url": "file://" + path})
		for !b.loaded {
			b.receive()
		}
		test(t)
		b.eval("0")
		assert.Empty(t, b.problems)
		assert.Equal(t, []string{"file://" + path}, b.requests)
	})
}

func (b *browser) eval(format string, args ...any) any {
	reply := b.call("Runtime.evaluate", object{
		"expression": fmt.Sprintf(format, args...), "returnByValue": true, "awaitPromise": true,
	})
	require.Nil(b.t, reply["exceptionDetails"])
	return reply["result"].(object)["value"]
}

func (b *browser) texts(selector string) (texts []string) {
	for _, text := range b.eval("[...document.querySelectorAll(%q)].map((e) => e.textContent)", selector).([]any) {
		texts = append(texts, text.(string))
	}
	return texts
}

func (b *browser) text(selector string) string { return strings.Join(b.texts(selector), "|") }

// box brings an element into view, and returns its left, top, width and height.
func (b *browser) box(selector string) (x, y, width, height float64) {
	r := b.eval(`{
		const e = document.querySelector(%q);
		e.scrollIntoView({block: "center"});
		e.getBoundingClientRect().toJSON()
	}`, selector).(object)
	return r["x"].(float64), r["y"].(float64), r["width"].(float64), r["height"].(float64)
}

func (b *browser) mouse(kind string, x, y float64, more object) {
	params := object{"type": "mouse" + kind, "x": x, "y": y}
	maps.Copy(params, more)
	b.call("Input.dispatchMouseEvent", params)
}

// The protocol's bits for modifier keys.
const control, shift = 2, 8

func (b *browser) drag(from, to, y float64, modifiers int) {
	held := object{"button": "left", "clickCount": 1, "modifiers": modifiers}
	b.mouse("Pressed", from, y, held)
	if to != from {
		b.mouse("Moved", to, y, held)
	}
	b.mouse("Released", to, y, held)
}

func (b *browser) click(selector string) {
	x, y, width, height := b.box(selector)
	b.drag(x+width/2, x+width/2, y+height/2, 0)
}
