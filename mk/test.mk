# SPDX-License-Identifier: MIT
# demo and the tests. Each installs what it needs, so each is the only command a fresh machine runs.

TEST_FILES := $(if $(wildcard tests/files),$(shell tests/files))
TEST_PROGRAMS := $(patsubst %.c,$(O)/%,$(filter %.c,$(TEST_FILES)))
DEBIAN_MACHINE = $(if $(filter x86_64,$(MACHINE)),amd64,arm64)
TEST_SUPPORT := $(patsubst %,$(O)/tests/support/%.o,cases ids spy tasks)

FIXTURES := $(addprefix $(O)/tests/fixtures/,ask ask-linked ask-wrapped client confine count crowd \
	busy nothing-static opener own_environ profiled reader early.so garbled.so nesting.so \
	overlay.so resolver.so sandboxer.so unready.so)
FIXTURES += $(addprefix $(O)/tests/raw/fixtures/,plugin.so probe.so watch.so sites)
RAW_PROGRAMS := $(addprefix $(O)/tests/raw/fixtures/,kinds signal_calls steps sweep)
RAW_LIBRARIES := $(addprefix $(O)/tests/raw/fixtures/,announce.so demanding.so guard.so keeper.so \
	past.so remover.so remover-textrel.so)
LIMITED := $(addprefix $(O)/tests/raw/fixtures/limited-,static static-large dynamic dynamic-large)
FIXTURES += $(RAW_PROGRAMS) $(RAW_LIBRARIES) $(LIMITED) $(addprefix $(O)/tests/raw/fixtures/kinds-,static go)

.PHONY: demo test test-vm test-packages test-containers test-kubernetes test-services test-programs \
	released
demo:
	@scripts/install-deps build
	@$(BUILD_AS_USER) all
	@scripts/sandbox scripts/demo $(O)

test:
	@scripts/install-deps build test userlands
	@$(TRY_USERLANDS)
	@$(BUILD_AS_USER) WERROR=1 test-programs released
	BUILD=$(O) prove --jobs $$(($$(nproc) + 2)) --timer --failures --directives --comments --exec tests/run \
		$(or $(TESTS),$(TEST_FILES))

test-vm:
	@scripts/install-deps build test vm userlands
	@$(TRY_USERLANDS)
	@$(BUILD_AS_USER) WERROR=1 test-programs
	BUILD=$(O) tests/vm/matrix $(KERNEL)

test-packages:
	@scripts/install-deps build vm deb rpm
	@$(BUILD_AS_USER) deb rpm $(O)/tests/fixtures/client
	@$(BUILD_AS_USER) deb rpm VERSION=$(VERSION).1 DIST=$(O)/upgrade
	lintian --fail-on warning --tag-display-limit 0 $(DIST)/*.changes
	rpmlint --strict --rpmlintrc packaging/bysyscall.rpmlintrc $(DIST)/*.rpm
	BUILD=$(O) tests/vm/packages

test-containers:
	@scripts/install-deps build vm deb userlands
	@$(BUILD_AS_USER) deb contained-programs
	@$(BUILD_AS_USER) deb VERSION=$(VERSION).1 DIST=$(O)/upgrade
	BUILD=$(O) tests/vm/containers $(SECURITY)

test-kubernetes:
	@scripts/install-deps vm kubernetes
	BUILD=$(O) tests/vm/kube-play
	BUILD=$(O) tests/vm/kubernetes

test-services:
	@scripts/install-deps build vm deb
	@$(BUILD_AS_USER) deb
	BUILD=$(O) tests/vm/services

test-programs: all $(O)/tests/runner $(TEST_PROGRAMS) $(FIXTURES)

$(O)/tests/%_test: $(O)/tests/%_test.o $(TEST_SUPPORT)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -pthread $(OWN_LIBS) -Wl,-z,now -o $@

$(O)/tests/support/runner.o: private OWN_FLAGS = -isystem $(O)/tests/support $(DAEMON_FLAGS)
$(O)/tests/support/runner.o: $(O)/tests/support/spy.bpf.skel.h
$(O)/tests/runner: $(patsubst %,$(O)/%.o,tests/support/runner daemon/kernel_features daemon/proc common/messages)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(DAEMON_LIBS) -o $@

$(O)/tests/fixtures/%: $(O)/tests/fixtures/%.o
	$(CC) $(CFLAGS) $(LDFLAGS) $< -pthread -o $@

$(O)/tests/fixtures/nothing-static: $(O)/tests/fixtures/nothing.o
	$(CC) $(CFLAGS) $(LDFLAGS) -static $< -o $@

$(O)/tests/fixtures/resolver.so: private LDFLAGS += -Wl,-z,now

$(O)/tests/cli/compare_test: $(O)/daemon/compare/interval.o
$(O)/tests/cli/compare_test.o: private OWN_FLAGS = $(DAEMON_FLAGS)

$(O)/tests/fixtures/ask-linked: $(O)/tests/fixtures/ask.o $(O)/$(SONAME)
	$(CC) $(CFLAGS) $(LDFLAGS) $< -L$(O) -lbysyscall -Wl,-rpath,'$$ORIGIN/../..' -o $@

$(O)/tests/fixtures/ask-wrapped: $(O)/tests/fixtures/ask.o $(O)/$(SONAME)
	$(CC) $(CFLAGS) $(LDFLAGS) $< -lc -L$(O) -lbysyscall \
		-Wl,--wrap=getpid,--wrap=clock,-rpath,'$$ORIGIN/../..' -o $@

$(O)/%.so: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $(LDFLAGS) -fPIC -shared -MMD -MP $< -o $@

$(O)/tests/seccomp/filter_eval_test $(O)/tests/containers/confined_test: $(O)/common/query.o

BY_HAND_TESTS := $(O)/tests/io/sockets/by_hand_test $(O)/tests/io/sockets/confined_test
$(BY_HAND_TESTS): | $(O)/$(IO_SONAME)
$(BY_HAND_TESTS): private OWN_LIBS = -L$(O) -lbysyscall-io -Wl,-rpath,'$$ORIGIN/../../..'

$(O)/tests/io/wrappers/blocking_test: | $(O)/tests/io/wrappers/recorder.so
$(O)/tests/io/wrappers/blocking_test: private OWN_LIBS = \
	-L$(@D) -Wl,--no-as-needed -l:recorder.so -Wl,-rpath,'$$ORIGIN'
$(O)/tests/io/wrappers/recorder.so: private CFLAGS += -fno-builtin

SITE_FINDER := $(filter-out %/main.o,$(SCAN_OBJECTS))
$(O)/tests/raw/elf_test: $(SITE_FINDER)
$(O)/tests/raw/elf_test: private OWN_LIBS = $(SCAN_LIBS)
$(O)/tests/raw/fixtures/sites: $(O)/tests/raw/fixtures/sites.o $(SITE_FINDER)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(SCAN_LIBS) -o $@

# So that cancellation has to unwind.
$(O)/tests/raw/hook_test.o: private OWN_FLAGS = -fexceptions
$(O)/tests/raw/unwind_test.o: private OWN_FLAGS = -fexceptions -fasynchronous-unwind-tables -fno-plt

$(addprefix $(O)/tests/raw/fixtures/,guard.so keeper.so): private CFLAGS += -mgeneral-regs-only

$(RAW_PROGRAMS): %: %.o
	$(CC) $(CFLAGS) $(LDFLAGS) $< -o $@

$(O)/tests/raw/fixtures/kinds-static: $(O)/tests/raw/fixtures/kinds.o
	$(CC) $(CFLAGS) $(LDFLAGS) -static $< -o $@

$(O)/tests/raw/fixtures/kinds-go: tests/raw/fixtures/kinds.go
	GOARCH=$(DEBIAN_MACHINE) GOCACHE=$(abspath $(O))/gocache CGO_ENABLED=0 go build -ldflags=-s -o $@ $<

$(O)/tests/raw/fixtures/remover-textrel.so: tests/raw/fixtures/remover.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $(LDFLAGS) -DTEXT_RELOCATION -fPIC -shared -Wl,-z,notext $< -o $@

# A large one needs more memory than the process that execs it has, runtime included.
$(LIMITED): $(O)/tests/raw/fixtures/limited-%: tests/raw/fixtures/limited.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $(LDFLAGS) $(if $(findstring static,$*),-static) \
		$(if $(findstring large,$*),-DTABLE_SIZE='(24 << 20)') $< -o $@

# The last release's command and plain library. A tarball or a shallow clone lacks the commit, and
# then the test of another release is skipped.
RELEASED_COMMIT := a3e564257bc9a72d70fd15f4b04a06019855002d
released:
	@if git cat-file -e $(RELEASED_COMMIT) 2>/dev/null; then $(MAKE) $(O)/released/bysyscall; fi

# Its tree is removed, or we would include its dependency files.
$(O)/released/bysyscall:
	rm -rf $(@D) && mkdir -p $(@D)/tree
	git archive $(RELEASED_COMMIT) | tar -x -C $(@D)/tree
	$(MAKE) -C $(@D)/tree O=build WERROR= build/bysyscall build/libbysyscall.so
	mv $(@D)/tree/build/libbysyscall.so $(@D)/tree/build/bysyscall $(@D)
	rm -r $(@D)/tree

include mk/differential.mk mk/userlands.mk
