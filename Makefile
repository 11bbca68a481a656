# Needs only Go, gcc and make. docs/internals/testing.md describes the targets.

TAGS := cupti,rocm
TAG_SETS := "" cupti rocm cupti,rocm
# Every package with tests for any machine. The release's tests run apart, and the clients' need a GPU.
TESTED = $(filter-out %/test/packaging %/test/clients,$(shell go list -tags $(TAGS) ./...))
# The packages whose files differ without the tags. The others are checked with the tags only.
ignored = $(shell go list -tags '$1' -f '{{.ImportPath}}/{{join .IgnoredGoFiles ","}}' ./...)
VARYING = $(patsubst $(shell go list -m)/%/,./%,$(dir $(filter-out $(call ignored,$(TAGS)),$(call ignored,))))
# Those that start goroutines or call C.
CONCURRENT = $(filter-out %/tables,$(shell go list -tags $(TAGS) \
	./backend/cupti/... ./backend/rocprof/... ./profiler/... ./internal/capture/... ./cmd/gpuprof/...))
# Tests that share a GPU disturb each other's times.
AT_ONCE := $(if $(wildcard /dev/nvidiactl /dev/kfd),1,2)
GOLANGCI_LINT ?= golangci-lint
CLANG_FORMAT ?= clang-format
RUFF ?= ruff
MYPY ?= mypy
# Not generated headers, the made-up SDK, or the sample whose line numbers are in compiled test data.
C_FILES = $(shell git ls-files '*.c' '*.h' ':!*_gen.h' ':!gen/testdata' ':!backend/internal/codelines/testdata')
PYTHON_FILES = $(shell git ls-files '*.py')
CACHE := $(or $(GPUPROF_SDK_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gpuprof)
# What Go caches of cgo's output names the checkout even under -trimpath, and vet fails once that checkout is gone.
# .ci/run solves this another way, and empties the variable so that the linters use the tests' build.
LINT_FLAGS ?= -trimpath=false
VET = go vet $(LINT_FLAGS)
# Cached findings name their files in full too, so each checkout has its own.
LINT = GOGC=300 GOFLAGS="$$GOFLAGS $(LINT_FLAGS)" GOLANGCI_LINT_CACHE="$(CACHE)/findings$(CURDIR)" \
	$(GOLANGCI_LINT) run --allow-serial-runners
# The newest Go release, which the go command fetches, and the packages that depend on Go's runtime.
NEWEST_GO ?= go1.27.3
RUNTIME_BOUND := ./internal/capture/origin/... ./internal/capture/region
# The CUPTI releases that travel with the GPU tests, besides the machine's own.
GPU_RELEASES ?= 12.8 12.9 13.1 13.2

.PHONY: build dist demo test test-amd sdks lint gpu-tests test-clients bench-gpu clean

build:
	go build -tags $(TAGS) -o bin/ ./cmd/... ./examples/...

dist:
	@scripts/dist

demo: build
	bin/gpuprof demo --force -o demo.gpuprof
	bin/gpuprof export demo.gpuprof --format perfetto -o demo.pftrace
	@echo "Open demo.pftrace at https://ui.perfetto.dev"

sdks:
	@scripts/install-sdks

test: sdks
	go test -p $(AT_ONCE) -tags $(TAGS) $(TESTED)
	go test ./backend $(VARYING)
	go test -p $(AT_ONCE) -tags cupti ./profiler ./cmd/gpuprof
	go test -p $(AT_ONCE) -tags rocm ./profiler ./cmd/gpuprof
	GOEXPERIMENT=cgocheck2 GORACE=atexit_sleep_ms=0 go test -p $(AT_ONCE) -race -short -tags $(TAGS) $(CONCURRENT)
	CGO_ENABLED=0 go test -tags $(TAGS) ./profiler
	GOTOOLCHAIN=$(NEWEST_GO) go test -tags $(TAGS) $(RUNTIME_BOUND)
	go test -count 1 -tags cupti ./test/packaging

test-amd:
	@set -- $(or $(ROCM_PATH),/opt/rocm)/lib/librocprofiler-sdk.so* $(or $(ROCM_PATH),/opt/rocm)/lib/libamdhip64.so*; \
	ls "$$@" >/dev/null || { echo "this needs ROCm's HIP and rocprofiler-sdk: name their folder in ROCM_PATH"; exit 1; }
	@test -e /dev/kfd || echo "there is no AMD GPU here, so ROCm runs on the tests' stand-in for the kernel's driver"
	go test -p 1 -count 1 -v -timeout 40m -tags rocm ./backend/rocprof/... ./internal/workload/hip ./test/record/rocmtest

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	set -e; for tags in $(TAG_SETS); do \
		go build -tags "$$tags" ./...; \
		$(VET) -tags "$$tags" ./...; \
	done
	cd test/clients/gomlx && $(VET) -tags cupti .
	$(LINT) --build-tags $(TAGS) ./...
	$(LINT) $(VARYING)
	cd test/clients/gomlx && $(LINT) --build-tags cupti .
	$(RUFF) check --no-cache $(PYTHON_FILES)
	$(RUFF) format --no-cache --check $(PYTHON_FILES)
	$(MYPY) --cache-dir /dev/null --ignore-missing-imports --disallow-untyped-defs $(PYTHON_FILES)

# Makes a folder to copy to a GPU machine that has gcc but no Go.
gpu-tests: sdks
	rm -rf build/gpu
	go test -c -ldflags=-s -tags cupti -o build/gpu/cupti.test ./backend/cupti/collector
	go test -c -ldflags=-s -tags cupti -o build/gpu/record.test ./test/record/cudatest
	go test -c -ldflags=-w -tags cupti -o build/gpu/trials.test ./test/trials
	go test -c -ldflags=-s -tags cupti -o build/gpu/clients.test ./test/clients
	go build -C test/clients/gomlx -ldflags=-s -tags cupti -o "$(CURDIR)/build/gpu/gomlx" .
	go build -ldflags=-s -tags $(TAGS) -o build/gpu/ ./cmd/... ./examples/saxpy
	build/gpu/gpuprof agent -o build/gpu/libgpuprof-agent.so
	cp scripts/run-on-gpu build/gpu/run
	mkdir -p build/gpu/testdata && cp backend/cupti/collector/testdata/*.spool build/gpu/testdata/
	for release in $(GPU_RELEASES); do \
		for library in $(CACHE)/cupti/$$release/targets/*/lib/libcupti.so.?? $(CACHE)/cupti/$$release/targets/*/lib/libnvperf_*.so; do \
			test ! -e $$library || install -D $$library build/gpu/sdk/$${library#$(CACHE)/}; \
		done; \
	done

test-clients: gpu-tests
	@test -e /dev/nvidiactl || { echo 'there is no NVIDIA GPU here: start build/gpu/run clients on one'; exit 1; }
	build/gpu/run clients

bench-gpu: gpu-tests
	@if [ -e /dev/nvidiactl ]; then build/gpu/run overhead; \
	else echo 'There is no NVIDIA GPU here. Copy build/gpu to a machine with one, and start "run overhead" there.'; fi

clean:
	rm -rf bin build dist demo.gpuprof demo.pftrace
