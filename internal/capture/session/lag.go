package session

import "time"

// Lag is how far the vendor's records are behind. It is zero once the recording has ended.
func (r *Recording) Lag() time.Duration {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	if r.ended || !r.hasHeader {
		return 0
	}
	settled := max(r.hub.reader.Decoder().Settled(), r.header.Start)
	return time.Duration(max(now()-settled, 0))
}

// Lag is the longest of the members'.
func (r *GroupRecording) Lag() (lag time.Duration) {
	for _, p := range r.currentParts() {
		select {
		case <-p.ready:
			if p.recording != nil {
				lag = max(lag, p.recording.Lag())
			}
		default: // it is still starting
		}
	}
	return lag
}

// Lag is that of the heap's recording.
func (h *Heap) Lag() time.Duration { return h.recording.Lag() }
