package strategies

import "slices"

// System says how a named strategy stands for a real cache.
type System struct {
	// Version is the product and release that is modelled.
	Version string
	// Terms gives, for each setting, the product's own option or built-in rule.
	Terms map[Key]string
	// Inexact lists where the product does otherwise.
	Inexact []string
	// Source is the repository and the files that the settings were read from.
	Source string
}

// rule is one setting of a real cache, with the product's own term for it.
type rule struct {
	key   Key
	value Value
	term  string
}

func modelled(name, summary string, system System, rules ...rule) Named {
	named := Named{Name: name, Summary: summary, Settings: Settings{}, System: &system}
	system.Terms = map[Key]string{}
	for _, r := range rules {
		named.Settings[r.key], system.Terms[r.key] = r.value, r.term
	}
	return named
}

var (
	nginxClock = []rule{{"align", "1s", "built in: proxy_cache_valid ends on a whole second"}}
	nginxLock  = []rule{
		{"miss_lock", "cache", "proxy_cache_lock on"},
		{"lock_expired", "false", "built in: the lock is only for entries without a file"},
		{"lease", "5s", "proxy_cache_lock_age"},
		{"poll", "500ms", "built in"},
		{"wait_timeout", "5s", "proxy_cache_lock_timeout"},
		{"on_wait_timeout", "bypass", "built in"},
	}
	nginxUpdating = []rule{
		{"grace", "forever", "proxy_cache_use_stale updating"},
		{"refresh_lock", "cache", "proxy_cache_use_stale updating"},
		{"refresh_mode", "inline", "proxy_cache_background_update off"},
	}
)

var systems = []Named{
	modelled("nginx", "proxy_cache as it comes: every reader that misses goes upstream.", System{Version: "nginx 1.22"}, nginxClock...),
	modelled("nginx-lock", "With proxy_cache_lock, which covers absent entries but not expired ones.", System{Version: "nginx 1.22"}, slices.Concat(nginxClock, nginxLock)...),
	modelled("nginx-updating", "With the lock, and the old response served while one reader updates it.", System{Version: "nginx 1.22"}, slices.Concat(nginxClock, nginxLock, nginxUpdating)...),
	modelled("varnish", "A waiting list for misses, and 10 s of grace with one background fetch.", System{Version: "Varnish 8"},
		rule{"grace", "10s", "beresp.grace"}, rule{"refresh_lock", "cache", "built in"}, rule{"miss_lock", "cache", "built in: the waiting list"}),
	modelled("caffeine", "A Java LoadingCache with refreshAfterWrite.", System{Version: "Caffeine 3.2"},
		rule{"refresh", "window", "refreshAfterWrite"}, rule{"refresh_at", "80%", "refreshAfterWrite"},
		rule{"refresh_lock", "instance", "built in"}, rule{"miss_lock", "instance", "built in"}, rule{"on_load_error", "retry", "built in"}, rule{"on_invalidate", "discard", "built in"}),
	modelled("otter", "A Go loading cache with a RefreshCalculator.", System{Version: "otter 2.4"},
		rule{"refresh", "window", "RefreshCalculator"}, rule{"refresh_at", "80%", "RefreshWriting"},
		rule{"refresh_lock", "instance", "built in"}, rule{"miss_lock", "instance", "built in"}, rule{"on_invalidate", "discard", "built in"}),
	modelled("sturdyc", "A Go cache with early refreshes.", System{Version: "sturdyc 1.1.5"},
		rule{"refresh", "window", "WithEarlyRefreshes"}, rule{"refresh_at", "80%", "minAsyncRefreshTime"},
		rule{"refresh_lock", "instance", "built in"}, rule{"miss_lock", "instance", "built in"}),
	modelled("rails", "Rails.cache.fetch with race_condition_ttl.", System{Version: "Rails 8"},
		rule{"grace", "10s", "race_condition_ttl"}, rule{"refresh_lock", "cache", "built in"}, rule{"refresh_mode", "inline", "built in"}),
	modelled("laravel", "Cache::flexible.", System{Version: "Laravel 13"},
		rule{"refresh", "window", "flexible"}, rule{"refresh_at", "80%", "fresh"}, rule{"refresh_lock", "cache", "built in"}),
	modelled("symfony", "Cache contracts: XFetch and a lock on each host.", System{Version: "Symfony 7.2"},
		rule{"refresh", "xfetch", "built in"}, rule{"beta", "1", "beta"}, rule{"refresh_mode", "inline", "built in"},
		rule{"refresh_lock", "instance", "LockRegistry"}, rule{"miss_lock", "instance", "LockRegistry"}, rule{"on_load_error", "retry", "built in"}, rule{"limit", "25", "LockRegistry"}),
	modelled("fusioncache", "A .NET cache with eager refresh.", System{Version: "FusionCache 2"},
		rule{"refresh", "window", "EagerRefreshThreshold"}, rule{"refresh_at", "80%", "EagerRefreshThreshold"},
		rule{"refresh_lock", "instance", "built in"}, rule{"miss_lock", "instance", "built in"}, rule{"on_load_error", "retry", "built in"}),
	modelled("hybridcache", ".NET's HybridCache: one load per key in each process.", System{Version: "HybridCache 10"},
		rule{"miss_lock", "instance", "built in"}),
	modelled("dogpile", "Python's dogpile.cache.", System{Version: "dogpile.cache 1.5"},
		rule{"grace", "forever", "built in"}, rule{"refresh_mode", "inline", "built in"},
		rule{"refresh_lock", "instance", "built in"}, rule{"miss_lock", "instance", "built in"}, rule{"on_load_error", "retry", "built in"}),
	modelled("memcached-lease", "memcached's meta commands name one winner in the fleet.", System{Version: "memcached 1.6"},
		rule{"refresh", "window", "mg R"}, rule{"refresh_at", "80%", "mg R"},
		rule{"refresh_lock", "cache", "W and Z"}, rule{"miss_lock", "cache", "mg N"}, rule{"lease", "30s", "mg N30"}, rule{"poll", "100ms", "the client's"}, rule{"on_invalidate", "discard", "ms C"}),
}
