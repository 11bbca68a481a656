//go:build cupti && linux && cgo

package doctor

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestNVIDIAPermission(t *testing.T) {
	const (
		restricted, open = "ModifyDeviceFiles: 1\nRmProfilingAdminOnly: 1\n", "RmProfilingAdminOnly: 0\n"
		host, contained  = "         0          0 4294967295\n", "         0       1000          1\n"
	)
	for _, c := range []struct {
		params, capabilities, ids string
		status                    Status
		detail                    string
		remedy                    bool
	}{
		{"", "000001ffffffffff", host, Unknown, "is absent", false},
		{"ModifyDeviceFiles: 1\n", "000001ffffffffff", host, Unknown, "lacks RmProfilingAdminOnly", false},
		{open, "0000000000000000", contained, OK, "every user", false},
		{restricted, "000001ffffffffff", host, OK, "has CAP_SYS_ADMIN", false},
		{restricted, "0000000000200000", "", OK, "has CAP_SYS_ADMIN", false},
		{restricted, "000001ffffffffff", contained, Warning, "user namespace", true},
		{restricted, "00000000a80425fb", host, Warning, "lacks CAP_SYS_ADMIN", true}, // root in Docker
		{restricted, "0000004000000000", host, Unknown, "CAP_PERFMON", true},
		{restricted, "", host, Unknown, "does not give", false},
	} {
		root := fstest.MapFS{
			"proc/self/status": {Data: []byte("CapPrm:\t000001ffffffffff\nCapEff:\t" + c.capabilities + "\n")},
		}
		for path, text := range map[string]string{"proc/driver/nvidia/params": c.params, "proc/self/uid_map": c.ids} {
			if text != "" {
				root[path] = &fstest.MapFile{Data: []byte(text)}
			}
		}
		f := nvidiaPermission(root)
		assert.Equal(t, c.status, f.Status, c)
		assert.Contains(t, f.Detail, c.detail)
		assert.Equal(t, c.remedy, f.Remedy != "", c)
	}
}

func TestNVIDIAModule(t *testing.T) {
	for text, want := range map[string]string{
		"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release Build\nGCC version: " +
			" gcc version 12.2.0 \n": "580.65.06",
		"NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 01:15:15 UTC 2023\n": "535.104.05",
		"": "",
	} {
		assert.Equal(t, want, nvidiaModule(fstest.MapFS{"proc/driver/nvidia/version": {Data: []byte(text)}}))
	}
}
