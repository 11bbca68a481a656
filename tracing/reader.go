package tracing

// Reader yields one recording, a batch at a time. Package load makes one of any
// file that gpuprof reads, or of several.
type Reader interface {
	// Header says where and when the recording was made.
	Header() Header
	// Next returns a batch that is valid until the following call, and io.EOF after
	// the last. An error is also the result of every later call.
	Next() (*Batch, error)
	// Stats is final once Next has failed.
	Stats() Stats
}
