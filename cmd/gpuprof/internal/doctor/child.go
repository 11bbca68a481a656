package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A child answers on a descriptor of its own, since vendors' libraries print on
// the standard ones.
const answerDescriptor = 3

// workloadProbe is no check: it is the program that "record" is tried on.
const workloadProbe = "workload"

// Probe is the child's side: it runs the check SECTION/NAME in this process.
func Probe(name string) error {
	for _, s := range sections {
		if name == s.name+"/"+workloadProbe && s.workload != nil {
			return s.workload()
		}
		for _, c := range s.checks {
			if name == s.name+"/"+c.name {
				keepFromChildren(answerDescriptor)
				return json.NewEncoder(os.NewFile(answerDescriptor, "the answer")).Encode(c.run())
			}
		}
	}
	return fmt.Errorf("there is no check called %q", name)
}

// inChild runs one check in a child process. A crash or a hang of the child becomes a finding too.
func (d Doctor) inChild(ctx context.Context, name, doing string) Finding {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	answers, answerEnd, err := os.Pipe()
	if err != nil {
		return notStarted(err)
	}
	defer func() { _ = answers.Close() }() // it is only read

	var output head
	cmd := exec.CommandContext(ctx, d.Program, "doctor", "--probe", name)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.WaitDelay = &output, &output, []*os.File{answerEnd}, grace
	isolate(cmd)
	// A child that is killed leaves its files behind. Most checks need none.
	if scratch, err := os.MkdirTemp("", "gpuprof-doctor-"); err == nil {
		defer func() { _ = os.RemoveAll(scratch) }()
		cmd.Env = append(os.Environ(), "TMPDIR="+scratch)
	}
	err = cmd.Start()
	_ = answerEnd.Close() // nothing was written through this copy
	if err != nil && ctx.Err() == nil {
		return notStarted(err)
	}

	answer := make(chan Finding, 1)
	go func() {
		var f Finding
		_ = json.NewDecoder(answers).Decode(&f) // no answer leaves Status empty
		answer <- f
	}()
	if err == nil {
		err = wait(ctx, cmd)
	}
	_ = answers.SetReadDeadline(time.Now().Add(grace)) // a fork of the child may hold the pipe
	switch f := <-answer; {
	case f.Status != "":
		return f
	case ctx.Err() != nil:
		return found(Failed, "hung while %s: no answer in %v%s", doing, d.Timeout, output.quote())
	case err != nil:
		return found(Failed, "crashed while %s (%v)%s", doing, err, output.quote())
	}
	return found(Failed, "exited while %s%s", doing, output.quote())
}

func notStarted(err error) Finding {
	return found(Failed, "start the check: %v", err).withRemedy("check the limits on processes and open files")
}

// grace is how long a process may take to go, once it has ended or been killed.
const grace = time.Second

// wait gives up on a process that is stuck in a driver, which even SIGKILL does not end.
func wait(ctx context.Context, cmd *exec.Cmd) error {
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(2 * grace):
		return errors.New("it cannot be killed")
	}
}

// head keeps the beginning of a process's output. It is safe for concurrent use.
type head struct {
	mu   sync.Mutex
	text []byte
}

func (h *head) Write(p []byte) (int, error) {
	const maxBytes = 4096
	h.mu.Lock()
	defer h.mu.Unlock()
	h.text = append(h.text, p[:min(len(p), maxBytes-len(h.text))]...)
	return len(p), nil
}

// What Go prints after naming a fatal signal is of no use to a user.
var goDump = regexp.MustCompile(`(?ms)^(PC=0x|goroutine \d|runtime stack:).*`)

// quote returns the first lines, each after a line break.
func (h *head) quote() (quoted string) {
	const maxLines = 8
	h.mu.Lock()
	defer h.mu.Unlock()
	lines := strings.FieldsFunc(goDump.ReplaceAllString(string(h.text), ""), func(r rune) bool { return r == '\n' })
	for _, line := range lines[:min(len(lines), maxLines)] {
		quoted += "\n> " + line
	}
	return quoted
}
