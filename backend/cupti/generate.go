package cupti

//go:generate go run ../../gen emit cupti
