package spool

import "embed"

// Source is the C that the agent shares.
//
//go:embed *.c *.h
var Source embed.FS
