package target

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"

	"github.com/stampede/stampede/loadtest/endpoint"
)

// passOn sends the request to the user's backend, and its response back with a
// stamp in the header. It reports whether the backend gave a value.
func (v *visit) passOn(ctx context.Context) (ok bool) {
	limited, cancel := context.WithTimeout(ctx, v.Timeout)
	defer cancel()
	started := v.now()
	proxy := httputil.ReverseProxy{
		Transport: v.transport, ErrorLog: quiet, Rewrite: v.redirect,
		ModifyResponse: func(response *http.Response) error {
			if ok = response.StatusCode < http.StatusBadRequest; !ok {
				v.trouble(endpoint.StatusError(response.StatusCode))
			} else if v.subject.Key != "" {
				v.stamp(response.Header, v.now()-started)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if ok = false; !errors.Is(err, context.Canceled) {
				v.trouble(endpoint.Discreet(err))
			}
			w.WriteHeader(http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(v.writer, v.request.WithContext(limited))
	return ok
}

// redirect keeps the request's own path, below the backend's, unless the backend's URL says where keys go.
func (v *visit) redirect(r *httputil.ProxyRequest) {
	to := v.Backend.For(v.subject)
	if v.Backend.Fixed() {
		r.SetURL(to)
	} else {
		r.Out.URL, r.Out.Host = to, ""
	}
	if to.User != nil {
		password, _ := to.User.Password()
		r.Out.SetBasicAuth(to.User.Username(), password)
	}
}

func (v *visit) trouble(err error) {
	if v.subject.Key != "" {
		v.run.trial.Trouble("backend", err)
	}
}
