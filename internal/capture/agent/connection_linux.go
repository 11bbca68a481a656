package agent

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// An agent connects, sends a handshake, and gets one byte for an answer. Then it
// replies to requests until the connection closes. A handshake or a reply is a 32-bit
// size and that many bytes; a request has the operation's name between the two.
const (
	nameSize   = 16
	messageMax = 1 << 20
	// timeout is for a whole connection, in which a library may load from a slow disk.
	timeout = 2 * time.Minute
)

var le = binary.LittleEndian

// Listener is where agents connect: an abstract socket, which leaves nothing behind.
// Anyone can see its name, so an agent must also know a secret from its environment.
type Listener struct {
	*net.UnixListener
	name, secret, id string
}

// Listen is for the agents that were built from s.
func Listen(s Source) (_ *Listener, err error) {
	l := &Listener{name: "gpuprof-" + rand.Text(), secret: rand.Text(), id: s.id()}
	l.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Name: "@" + l.name})
	return l, err
}

// Env is the variable that leads an agent here.
func (l *Listener) Env() string { return "GPUPROF_AGENT=" + l.name + ":" + l.secret }

// Purpose is why an agent has connected: agent.h has a function for each.
type Purpose string

// The subject of Join is a vendor, and that of Choose a kernel.
const (
	Join   Purpose = "join"
	Choose Purpose = "choose"
)

// Conn is an agent that has connected. It is a capture.Agent.
type Conn struct {
	Purpose Purpose
	Subject string
	Process uint32
	// Program is the base name of its executable.
	Program string
	// Stale says that the agent is of another gpuprof, and cannot be served.
	Stale bool

	conn *net.UnixConn
	err  error // the first, after which the two ends are out of step
}

// Handshake reads who has connected, and why. It returns nil for a connection that is not from
// one of this listener's agents.
func (l *Listener) Handshake(conn *net.UnixConn) *Conn {
	c := &Conn{conn: conn, err: conn.SetDeadline(time.Now().Add(timeout))}
	fields := strings.SplitN(string(c.receive()), "\x00", 6)
	if len(fields) < 6 || subtle.ConstantTimeCompare([]byte(fields[0]), []byte(l.secret)) == 0 {
		return nil
	}
	process, _ := strconv.ParseUint(fields[3], 10, 32) // it is only a label
	c.Stale = fields[1] != l.id
	c.Purpose = Purpose(fields[2])
	c.Process = uint32(process)
	c.Program = filepath.Base(fields[4])
	c.Subject = fields[5]
	return c
}

func (c *Conn) receive() []byte {
	var size uint32
	if c.err == nil {
		c.err = binary.Read(c.conn, le, &size)
	}
	if c.err == nil && size > messageMax {
		c.err = fmt.Errorf("a message of %d bytes", size)
	}
	if c.err != nil {
		return nil
	}
	message := make([]byte, size)
	_, c.err = io.ReadFull(c.conn, message)
	return message
}

// Answer comes first. Operations can follow a yes.
func (c *Conn) Answer(yes bool) { c.answer(yes, nil) }

func (c *Conn) answer(yes bool, rights []byte) {
	answer, _ := binary.Append(nil, le, yes) // a bool has a fixed size
	_, _, err := c.conn.WriteMsgUnix(answer, rights, nil)
	c.err = cmp.Or(c.err, err)
}

// Call is part of capture.Agent.
func (c *Conn) Call(operation string, parts ...[]byte) ([]byte, error) {
	payload := slices.Concat(parts...)
	request := make([]byte, 4+nameSize)
	le.PutUint32(request, uint32(len(payload)))
	copy(request[4:], operation)
	if c.err == nil {
		_, c.err = c.conn.Write(append(request, payload...))
	}
	reply := c.receive()
	return reply, c.Err()
}

// Err tells whether the connection broke off.
func (c *Conn) Err() error {
	if c.err != nil {
		return fmt.Errorf("it ended or stopped answering while its agent started: %w", c.err)
	}
	return nil
}

// Load is part of capture.Agent.
func (c *Conn) Load(name string, onlyIfLoaded bool) (*loader.Library, error) {
	flag, _ := binary.Append(nil, le, onlyIfLoaded) // as in answer
	reply, err := c.Call("load", flag, []byte(name))
	switch {
	case err != nil:
		return nil, err
	case len(reply) < 8:
		return nil, io.ErrUnexpectedEOF
	case le.Uint64(reply) == 0:
		return nil, errors.New(string(reply[8:]))
	}
	return loader.Foreign(string(reply[8:]), uintptr(le.Uint64(reply))), nil
}

// Getenv is part of capture.Agent. A failure shows in the next call.
func (c *Conn) Getenv(name string) string {
	value, _ := c.Call("getenv", []byte(name))
	return string(value)
}
