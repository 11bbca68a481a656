package loader

import "embed"

// Source is the C that the agent shares.
//
//go:embed loader.c loader.h
var Source embed.FS
