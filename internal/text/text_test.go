package text

import "testing"

func TestSuggest(t *testing.T) {
	known := []string{"duration", "refresh_at", "ttl"}
	for typed, want := range map[string]string{
		"duartion":  `did you mean "duration"?`,
		"RefreshAt": `did you mean "refresh_at"?`,
		"x":         "use duration, refresh_at or ttl",
		"":          "use duration, refresh_at or ttl",
	} {
		if got := Suggest(typed, known); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", typed, got, want)
		}
	}
}

func TestFindIgnoresCaseAndHyphens(t *testing.T) {
	if got, ok := Find("Fixed_Window", []string{"naive", "fixed-window"}); !ok || got != "fixed-window" {
		t.Errorf("found %q, %v", got, ok)
	}
}

func TestPlainDisarmsTerminalCodes(t *testing.T) {
	if got, want := Plain("a\x1b[2J\nb\u202e"), "a\ufffd[2J b\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
