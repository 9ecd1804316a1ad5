# SPDX-License-Identifier: MIT

BENCH_PRELOADS := $(patsubst %.c,$(O)/%.so,$(wildcard bench/preloads/*.c))
BENCH_PROGRAMS := $(patsubst %.c,$(O)/%,$(wildcard bench/programs/*.c bench/$(MACHINE)/*.c))

WORDPRESS := $(O)/bench/wordpress

.PHONY: bench bench-vm bench-docs bench-programs bench-guest-programs
bench:
	@scripts/install-deps build bench
	@$(BUILD_AS_USER) bench-programs $(if $(wildcard /etc/debian_version),$(WORDPRESS))
	scripts/sandbox python3 -B bench/run.py $(O) $(SUITES)

bench-vm:
	@scripts/install-deps build vm
	@$(BUILD_AS_USER) bench-guest-programs
	BUILD=$(O) tests/vm/bench $(KERNEL)

bench-docs: bench-vm
	@$(MAKE) bench SUITES=
	scripts/as-owner cp $(O)/bench/performance.md $(O)/bench/speedups.svg docs

bench-guest-programs: all $(addprefix $(O)/bench/,programs/calls preloads/floor.so preloads/hook.so)
bench-programs: all $(BENCH_PRELOADS) $(BENCH_PROGRAMS) $(O)/tests/fixtures/confine

$(WORDPRESS):
	$(call unpack,wordpress wordpress-theme-twentytwentythree)

# Aligned like the library, so that the floor is as low as it can be.
$(BENCH_PRELOADS) $(BENCH_PROGRAMS:=.o): private CFLAGS += -O2 -falign-functions=64 -falign-loops=64
$(BENCH_PROGRAMS): %: %.o
	$(CC) $(CFLAGS) $(LDFLAGS) $< -pthread $(OWN_LIBS) -o $@

$(O)/bench/programs/calls: $(O)/bench/preloads/floor.so
$(O)/bench/programs/calls: private OWN_LIBS = -L$(O)/bench/preloads -l:floor.so -Wl,-rpath,'$$ORIGIN/../preloads'
