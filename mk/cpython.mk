# SPDX-License-Identifier: MIT
# CPython's own tests, natively and in each mode.

.PHONY: test-cpython cpython-programs
test-cpython:
	@scripts/install-deps build cpython
	@$(BUILD_AS_USER) WERROR=1 all cpython-programs
	@scripts/sandbox tests/cpython/run $(O) --modes="$$MODES" --suites="$$SUITES" $(OPTIONS)

cpython-programs: $(O)/tests/cpython/io-modes $(O)/tests/cpython/pass.so
	@mkdir -p $(O)/cpython # for the logs, while we are the build's owner
test-programs: cpython-programs

$(O)/tests/cpython/pass.so: private CFLAGS += -mgeneral-regs-only

$(O)/tests/cpython/io-modes: common/modes.h
	@mkdir -p $(@D)
	echo 'FOR_EACH_MODE(NAME)' | $(CC) -E -P -imacros $< '-DNAME(name,...)=name' - >$@
