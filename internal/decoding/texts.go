package decoding

// knownBytes bounds the text that is kept to be used again.
const knownBytes = 2 << 20

// Texts makes strings without allocating for one that it has made lately.
type Texts struct {
	known map[string]string
	size  int
}

// Intern returns text as a string.
func (t *Texts) Intern(text []byte) string {
	s, ok := t.known[string(text)]
	if !ok {
		const entrySize = 64
		if t.size += entrySize + len(text); t.known == nil || t.size > knownBytes {
			t.known, t.size = map[string]string{}, 0
		}
		s = string(text)
		t.known[s] = s
	}
	return s
}
