package endpoint

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

const (
	// maxHeader bounds a response's headers.
	maxHeader = 32 << 10
	// KeptBody is how much of a response's body is kept; the rest is read and dropped.
	KeptBody = 64 << 10
)

var errMalformed = fmt.Errorf("the response is not valid HTTP/1.1, or has over %d KiB of headers", maxHeader>>10)

// Client sends requests over HTTP/1.1, each on a connection of its own that is
// kept for the next. It holds no more connections than requests were ever under
// way at once. Responses are parsed by fasthttp, whose own client can neither
// cancel a request nor tell a stale connection from a failing server.
type Client struct {
	url               *URL
	method, afterPath string
	dial              func(ctx context.Context, network, address string) (net.Conn, error)

	mu     sync.Mutex
	idle   []*connection
	open   map[*connection]bool
	closed bool
}

type connection struct {
	net.Conn
	reader   *bufio.Reader
	request  []byte
	response fasthttp.Response
	body     []byte
}

// Response is valid only during the call that it is passed to.
type Response struct {
	Header *fasthttp.ResponseHeader
	Body   []byte
}

// StatusError is a response that carries no value.
type StatusError int

func (e StatusError) Error() string {
	if e/100 == 3 {
		return fmt.Sprintf("status %d, and redirects are not followed", int(e))
	}
	return fmt.Sprintf("status %d", int(e))
}

// NewClient returns a client that has not connected yet.
func NewClient(u *URL, method string, header http.Header) *Client {
	c := &Client{url: u, method: method, afterPath: u.afterPath(method, header), open: map[*connection]bool{}}
	if c.dial = new(net.Dialer).DialContext; u.base.Scheme == "https" {
		c.dial = (&tls.Dialer{Config: &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1)}}).DialContext
	}
	return c
}

// Connect opens connections until n are idle, so that a burst need not wait for handshakes.
func (c *Client) Connect(ctx context.Context, n int) error {
	// A few at a time stay within the server's backlog.
	const atOnce = 16
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	c.mu.Lock()
	n -= len(c.idle)
	c.mu.Unlock()
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			conn, err := c.connect(ctx)
			if err == nil {
				c.keep(conn)
			}
			return err
		})
	}
	return group.Wait()
}

// Do requests a subject, and passes a successful response to read.
func (c *Client) Do(ctx context.Context, s Subject, deadline time.Time, read func(Response)) error {
	if conn := c.takeIdle(); conn != nil {
		// The server may have closed it while it lay idle, which says nothing about this request.
		answered, err := c.exchange(ctx, conn, s, deadline, read)
		if answered || !safe(c.method) || IsTimeout(err) || ctx.Err() != nil {
			return err
		}
	}
	dialing, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := c.connect(dialing)
	if err == nil {
		_, err = c.exchange(ctx, conn, s, deadline, read)
	}
	return err
}

// exchange keeps or closes the connection, and reports whether any of a response came.
func (c *Client) exchange(ctx context.Context, conn *connection, s Subject, deadline time.Time, read func(Response)) (answered bool, err error) {
	reusable := false
	defer func() {
		if reusable {
			c.keep(conn)
		} else {
			c.discard(conn)
		}
	}()
	if ctx.Done() != nil {
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		defer func() { reusable = stop() && reusable }()
	}
	conn.request = append(append(conn.request[:0], c.method...), ' ')
	conn.request = append(c.url.appendPath(conn.request, s), c.afterPath...)
	if err := conn.send(deadline); err != nil {
		return false, err
	}
	if err := conn.receive(c.method == http.MethodHead); err != nil {
		return true, err
	}
	header := &conn.response.Header
	status := header.StatusCode()
	reusable = !header.ConnectionClose() && conn.reader.Buffered() == 0 && status >= http.StatusOK
	if status/100 != 2 && status != http.StatusNotModified {
		return true, StatusError(status)
	}
	read(Response{header, conn.body})
	return true, nil
}

// send writes the request and waits for the first byte of the response.
func (conn *connection) send(deadline time.Time) error {
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	if _, err := conn.Write(conn.request); err != nil {
		return err
	}
	_, err := conn.reader.Peek(1)
	return err
}

func (conn *connection) receive(headOnly bool) error {
	response := &conn.response
	response.SkipBody, response.StreamBody, conn.body = headOnly, true, conn.body[:0]
	err := response.Read(conn.reader)
	if stream := response.BodyStream(); err == nil && stream != nil {
		err = conn.readBody(stream)
		_ = response.CloseBodyStream() // only returns the stream to its pool
	}
	return Discreet(err)
}

// Discreet replaces an HTTP parser's error, which may quote a header's value.
func Discreet(err error) error {
	if err == nil {
		return nil
	}
	_, network := errors.AsType[*net.OpError](err)
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	if network || certificate || IsTimeout(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return errMalformed
}

func (conn *connection) readBody(stream io.Reader) error {
	for len(conn.body) < KeptBody {
		conn.body = slices.Grow(conn.body, 512)
		n, err := stream.Read(conn.body[len(conn.body):min(cap(conn.body), KeptBody)])
		if conn.body = conn.body[:len(conn.body)+n]; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	_, err := io.Copy(io.Discard, stream)
	return err
}

// IsTimeout reports whether a deadline caused the error.
func IsTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	raw, err := c.dial(ctx, "tcp", c.url.address())
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		raw.Close()
		return nil, net.ErrClosed
	}
	conn := &connection{Conn: raw, reader: bufio.NewReaderSize(raw, maxHeader)}
	c.open[conn] = true
	return conn, nil
}

// takeIdle prefers the connection used last, which is the least likely to have been closed.
func (c *Client) takeIdle() (conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		conn, c.idle = c.idle[last], c.idle[:last]
	}
	return conn
}

func (c *Client) keep(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, conn)
}

func (c *Client) discard(conn *connection) {
	conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, conn)
}

// Close ends every connection, and with them the requests under way.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for conn := range c.open {
		// Closing TLS itself would wait to say goodbye to a server that may be hung.
		if secure, ok := conn.Conn.(*tls.Conn); ok {
			secure.NetConn().Close()
		} else {
			conn.Close()
		}
	}
}
