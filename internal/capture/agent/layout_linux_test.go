//go:build (cupti || rocm) && cgo

package agent

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuprof/gpuprof/internal/testkit/ctest"
)

func TestGoAndCAgree(t *testing.T) {
	ctest.Agree(t, "connection.c", map[string]uintptr{"NAME_SIZE": nameSize, "GPUPROF_MESSAGE_MAX": messageMax},
		"-I../spool", "-I../loader", "-I../hoststack", `-DGPUPROF_AGENT_ID=""`)

	values := map[string]uintptr{"GPUPROF_CONTROL_SIZE": controlSize, "GPUPROF_PLAN_ROOM": planRoom}
	capital := regexp.MustCompile(`[A-Z]`)
	for field := range reflect.TypeFor[control]().Fields() {
		name := strings.ToLower(capital.ReplaceAllString(field.Name, "_$0"))
		if name != "_" {
			values["offsetof(struct gpuprof_control, "+name+")"] = field.Offset
		}
	}
	values["sizeof(((struct gpuprof_control *)0)->failure)"] = uintptr(len(new(control).failure))
	ctest.Agree(t, "control.h", values)
}
