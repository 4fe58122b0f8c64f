# SPDX-License-Identifier: MIT
# The front door. CMake builds user space, and Kbuild the modules.

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all programs demo test test-all bench lint clean help

JOBS ?= $(shell nproc)
CMAKE_OPTIONS ?=

configure = tools/setup/configure $(1) $(CMAKE_OPTIONS)
compile = flock build/.lock cmake --build build --parallel $(JOBS) $(if $(1),--target $(1))

all:
	@tools/setup/install build
	@$(call configure)
	@$(call compile)

programs:
	@tools/setup/install test
	@$(call configure,-DGPUP2P_TESTS=ON)
	@$(call compile,$(TARGETS))

# A file's name stays text: make must not expand it.
unexport FRAMES
demo: export DEMO_FRAMES := $(value FRAMES)
demo:
	@tools/lab/demo/run "$$DEMO_FRAMES" $(LAB)

test test-all bench: export GPUP2P_LAB_NO_BUILD = 1

test: programs
	@tests/run

test-all:
	@tools/setup/install all
	@$(MAKE) programs
	@tests/run --all

bench:
	@tools/setup/install all
	@$(MAKE) programs
	@$(call compile,benchmarks)
	@bench/run

clean:
	rm -rf build
