package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// moreToy is a further header of the toy SDK. Its handle grows without a new version.
const moreToy = `#pragma once
#include <stdint.h>
#include <toy_api.h>
#ifdef TOY_SEEN
#error included twice
#endif
#define TOY_SEEN
typedef struct { uint8_t bytes[%d]; } toy_uuid_t;
typedef union { uint64_t value; void *pointer; } toy_word_t;
typedef union { uint64_t value; double weight; } toy_mixed_t;
typedef union { int32_t first; int64_t second; } toy_args_t;
typedef struct { uint64_t size; toy_args_t args; } toy_api_data_t;
typedef struct { uint64_t size; } toy_page_record_t;
typedef void (*toy_data_cb_t)(toy_agent_t agent, int%d_t n);
toy_status_t toy_push(toy_word_t word, toy_agent_t *agent);
toy_status_t toy_mix(toy_mixed_t mixed);
toy_status_t toy_configure(void);
`

// TestOptionalRules covers the parts of a profile that the plain toy leaves unset.
func TestOptionalRules(t *testing.T) {
	p := toyProfile()
	identify := p.Headers.Identify
	p.Headers.Probes = []string{"toy_more.h", "toy_absent.h"}
	p.Headers.Identify = func(macros map[string]int64) (abi.Release, error) {
		r, err := identify(macros)
		if macros["sizeof toy_uuid_t"] == 16 {
			r.Name += "-late"
		}
		return r, err
	}
	p.Headers.Prelude = "#include <toy_more.h>"
	p.Headers.Opaque = regexp.MustCompile(`^toy_args_t$`)
	p.Headers.Callbacks = regexp.MustCompile(`_cb_t$`)
	p.Record = func(kind string) string { return "toy_" + kind + "_record_t" }
	p.Payload = func(domain, operation string) string { return "toy_" + domain + operation + "_data_t" }
	p.KindsHaveOperations = true
	p.Operations["copy"] = profile.Family{Enum: "toy_sign_t", Prefix: "TOY_SIGN_", Stem: "sign_"}
	p.Omit = map[string]string{"toy_configure": "the tool defines it"}
	p.Exported = regexp.MustCompile(`^toy_(status|kind)_t$`)
	p.Collector = profile.Collector{
		Enums: []string{"toy_sign_t"}, Functions: []string{"toy_push"}, Changing: []string{"toy_flush"},
	}

	c := newCheckout(t, p)
	for _, release := range []struct{ version, size int }{{1, 8}, {2, 8}, {2, 16}} {
		dir := toyHeaders(t, release.version)
		writeFile(t, filepath.Join(dir, "toy_more.h"), fmt.Sprintf(moreToy, release.size, release.size))
		_, err := c.add(dir)
		require.NoError(t, err)
	}
	writeFile(t, c.path("backend/toy/use.go"), "package toy\n\nvar _, _ = (*calls).push, (*calls).add\n")
	c.mustEmit()

	for file, parts := range map[string][]string{
		"gen/abi/toy.abi": {
			"release 2.0-late version=2",
			"field toy_api_data_t args offset=8 size=8 struct:toy_args_t @1.0..",
			"callback toy_data_cb_t void agent=handle:toy_agent_t n=int16 @2.0-late..",
		},
		"gen/abi/toy_skipped.txt": {
			"the tool defines it\n\ttoy_configure\n",
			"passes a struct by value\n\ttoy_mix\n",
			"leaves out its members\n\ttoy_args_t\n",
			"for this kind\n\tTOY_KIND_KERNEL\n",
			"\ttoy_sign_t\n",
		},
		"backend/toy/internal/tables/tables_gen.go": {
			`Name: "page", Record: "toy_page_record_t"`,
			`Name: "copy", Record: "toy_copy_t", Enum: "toy_sign_t", Prefix: "TOY_SIGN_", Stem: "sign_"`,
			`Name: "api", Record: "toy_api_data_t"`,
		},
		"backend/toy/calls_gen.go": {"push(word word, agent *agent) Status", "typeArg int32"},
		"backend/toy/collector/abi_gen.h": {
			"#define TOY_SIGN_MINUS (-1)",
			"X(toy_push, (uint64_t, uint64_t *))",
			"typedef uint32_t (*toy_flush_1_0)(void *); /* in 1.0 */",
			"typedef uint32_t (*toy_flush_2_0)(void *, uint32_t); /* since 2.0 */",
		},
	} {
		for _, part := range parts {
			assert.Contains(t, c.read(file), part, file)
		}
	}
	assert.NotContains(t, c.read("backend/toy/enums_gen.go"), "Sign")
}
