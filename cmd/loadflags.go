package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/loadtest"
	"github.com/stampede/stampede/loadtest/endpoint"
	"github.com/stampede/stampede/loadtest/store"
	"github.com/stampede/stampede/loadtest/target"
	"github.com/stampede/stampede/scenarios"
)

// loadFlags say what a load test runs against. Only they name hosts, never a scenario.
type loadFlags struct {
	store, target, origin, backend, predict string
	headers, originHeaders                  []string
	method, timeout, maxInFlight, parallel  string
}

func (f *loadFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.store, "store", "memory", "keep entries and locks in memory, or at a redis://, rediss:// or memcached:// `URL`")
	flags.StringVar(&f.target, "target", "", "test your own cache at this `URL`, with {key} where the key goes")
	flags.StringVar(&f.origin, "origin", "", "serve the target's origin on this `[host:]port`; the host is loopback unless given")
	flags.StringArrayVar(&f.originHeaders, "origin-header", nil, "add this `'Name: value'` to the origin's responses, such as Cache-Control")
	flags.StringVar(&f.predict, "predict", "", "set this `strategy`'s prediction beside the target, such as nginx-lock")
	flags.StringVar(&f.backend, "backend", "", "load from your own backend at this `URL` instead of the scenario's")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "send this `'Name: value'` to the target, or without one to the backend")
	flags.StringVar(&f.method, "method", "GET", "use this HTTP `method` for the same requests")
	flags.StringVar(&f.timeout, "timeout", "", fmt.Sprintf("give up on a server after this `time` (default %s for HTTP, %s for a store)", loadtest.HTTPTimeout, loadtest.StoreTimeout))
	flags.StringVar(&f.maxInFlight, "max-in-flight", "", fmt.Sprintf("drop requests while this `number` are under way (default %d with HTTP, else %d)", loadtest.HTTPInFlight, loadtest.StoreInFlight))
	flags.StringVar(&f.parallel, "parallel", "", "run this `number` of strategies at once (default: as many as cannot disturb each other)")
	_ = command.RegisterFlagCompletionFunc("predict", completeStrategies) // fails only for an unknown flag
}

// withoutValue rewords the errors that repeat a whole argument, as for
// -store=URL, since its value may be a secret.
func withoutValue(_ *cobra.Command, err error) error {
	_, malformed := errors.AsType[*pflag.InvalidSyntaxError](err)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); malformed || ok && unknown.GetSpecifiedShortnames() != "" {
		return errors.New("a flag has the wrong number of dashes; every one but -H has two, as in --store")
	}
	return err
}

// checkCompany refuses a flag that would have no effect.
func checkCompany(given func(flag string) bool) error {
	for _, flag := range []string{"store", "strategies", "parallel"} {
		if given(flag) && given("target") {
			return usagef("--%s is for our own strategies, and --target tests yours in their place; remove one, or name a strategy to compare with in --predict", flag)
		}
	}
	for _, rule := range []struct {
		flag, needs string
		met         bool
	}{
		{"origin", "--target", given("target")},
		{"predict", "--target", given("target")},
		{"origin-header", "--origin", given("origin")},
		{"backend", "--origin, which passes the target's loads on to it", given("origin") || !given("target")},
		{"header", "--target or --backend", given("target") || given("backend")},
		{"method", "--target or --backend", given("target") || given("backend")},
	} {
		if given(rule.flag) && !rule.met {
			return usagef("--%s has no effect without %s; add that, or remove --%[1]s", rule.flag, rule.needs)
		}
	}
	return nil
}

// options reads the flags, and then hides their secrets, so that the command
// line that results record has none.
func (f *loadFlags) options(command *cobra.Command) (o loadtest.Options, err error) {
	given := command.Flags().Changed
	err = checkCompany(given)
	read := func(flag string, parse func() error) {
		if err == nil && given(flag) {
			if err = parse(); err != nil {
				err = usagef("--%s: %w", flag, err)
			}
		}
	}
	read("store", func() (err error) { o.Store, err = store.Parse(f.store); return err })
	read("target", func() (err error) { o.Target, err = endpoint.ParseURL(f.target); return err })
	read("backend", func() (err error) { o.Backend, err = endpoint.ParseURL(f.backend); return err })
	read("origin", func() (err error) { o.Origin, err = target.ParseOrigin(f.origin); return err })
	read("header", func() (err error) { o.Header, err = endpoint.ParseHeaders(f.headers); return err })
	read("origin-header", func() (err error) { o.OriginHeader, err = endpoint.ParseHeaders(f.originHeaders); return err })
	read("method", func() (err error) { o.Method, err = endpoint.ParseMethod(f.method); return err })
	read("max-in-flight", func() (err error) {
		o.MaxInFlight, err = units.ParseCount(f.maxInFlight, 1, loadtest.MostInFlight)
		return err
	})
	read("parallel", func() (err error) {
		o.Parallel, err = units.ParseCount(f.parallel, 1, scenarios.MaxStrategies)
		return err
	})
	read("predict", func() error {
		if o.Predict = strings.TrimSpace(f.predict); o.Predict == "" {
			return errors.New("name a strategy, such as nginx-lock")
		}
		return nil
	})
	read("timeout", func() (err error) {
		if o.Timeout, err = units.ParseDuration(f.timeout); err == nil && (o.Timeout <= 0 || o.Timeout > loadtest.MaxDuration) {
			return fmt.Errorf("must be above 0 and at most %s", units.Duration(loadtest.MaxDuration))
		}
		return err
	})
	// With no server to give up on, all that it can do is to wait longer after the end.
	if err == nil && given("timeout") && o.Timeout <= loadtest.HTTPTimeout && o.Target == nil && o.Backend == nil && !o.Store.Remote() {
		err = usagef("--timeout has no effect without a server; to make callers give up, use --set clients.timeout=%s", units.Duration(o.Timeout))
	}
	if err == nil {
		f.hideSecrets(o)
	}
	return o, err
}

func (f *loadFlags) hideSecrets(o loadtest.Options) {
	if strings.Contains(f.store, "@") {
		f.store = strings.Replace(o.Store.String(), "://", "://"+endpoint.Hidden+"@", 1)
	}
	if o.Target != nil {
		f.target = o.Target.Redacted()
	}
	if o.Backend != nil {
		f.backend = o.Backend.Redacted()
	}
	for _, lines := range [][]string{f.headers, f.originHeaders} {
		for i, line := range lines {
			name, _, _ := strings.Cut(line, ":")
			lines[i] = name + ": " + endpoint.Hidden
		}
	}
}
