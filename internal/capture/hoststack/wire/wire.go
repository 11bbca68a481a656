// Package wire is Go's copy of the records with which an agent tells its stacks.
package wire

//go:generate go run ../../../../gen/mirror ../wire.h
