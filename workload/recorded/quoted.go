package recorded

import "bytes"

func cutWord(line []byte) (word, rest []byte) {
	if end := bytes.IndexByte(line, ' '); end >= 0 {
		return line[:end], line[end+1:]
	}
	return line, nil
}

// closingQuote finds the first quote that no backslash escapes, or returns -1.
func closingQuote(s []byte) int {
	for from := 0; ; {
		next := bytes.IndexByte(s[from:], '"')
		if next < 0 {
			return -1
		}
		end, slashes := from+next, 0
		for slashes < next && s[end-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return end
		}
		from = end + 1
	}
}
