package rocprof

//go:generate go run ../../gen emit rocprof
