# SPDX-License-Identifier: MIT

sources = $(shell find . -path ./$(O) -prune -o -path ./.git -prune -o -type f $(1) -print | sort)
C_SOURCES = $(call sources,-name '*.[ch]')
SHELL_SOURCES = $(shell grep -lE '^.!.*(sh|bats)$$|^. shellcheck shell=' $(call sources,! -name '*.md'))
FOREIGN = $(filter-out $(MACHINE),x86_64 aarch64)
FOREIGN_SOURCES = $(call sources,-path '*/$(FOREIGN)/*')
TIDY = xargs -P "$$(nproc)" -I{} clang-tidy --quiet {} --

.PHONY: format lint
format:
	@clang-format -i $(C_SOURCES)

lint:
	@scripts/install-deps build test lint
	@$(BUILD_AS_USER) WERROR=1 test-programs bench-programs
	@clang-format --dry-run --Werror $(C_SOURCES)
	@printf '%s\n' $(filter %.bpf.c,$(C_SOURCES)) | $(TIDY) $(BPF_FLAGS) -fno-caret-diagnostics
	@printf '%s\n' $(filter-out %.bpf.c %.h $(FOREIGN_SOURCES),$(C_SOURCES)) | \
		$(TIDY) $(BASE_FLAGS) $(DAEMON_FLAGS) -isystem $(O)/tests/support -fno-caret-diagnostics
	@printf '%s\n' $(filter %.c,$(FOREIGN_SOURCES)) | $(TIDY) --target=$(FOREIGN)-linux-gnu $(BASE_FLAGS) \
		-isystem /usr/$(FOREIGN)-linux-gnu/include -idirafter /usr/include -fno-caret-diagnostics
	@shellcheck -x $(SHELL_SOURCES)
	@flake8 --max-line-length 100 bench tests
	@mypy --strict --cache-dir $(O)/mypy bench tests/io/differential
	@mypy --strict --cache-dir $(O)/mypy tests/cpython
	@test -z "$$(gofmt -l bench tests)"
	@for source in $(call sources,-name "*.go"); do GOCACHE=$(abspath $(O))/gocache go vet $$source || exit; done
