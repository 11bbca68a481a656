//go:build !(cupti && linux && cgo)

package cupti_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
)

func TestLegacyWithoutTheTag(t *testing.T) {
	failure := func(_ any, err error) error { return err }
	for i, err := range []error{
		failure(cupti.EventDomains()),
		failure(cupti.Metrics()),
		failure(cupti.EventID(1).Scope()),
		failure(cupti.MetricID(1).ValueFromProperties(nil, nil)),
		failure(cupti.Device(0).EventByName("warps")),
		failure(cupti.CurrentContext()),
		failure(cupti.Context(1).NewEventGroup()),
		failure(cupti.SubscribeKernelReplay(func(string, int) {})),
	} {
		assert.ErrorIs(t, err, backend.ErrNoBackend, "call %d", i)
	}
}
