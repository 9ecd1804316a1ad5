# SPDX-License-Identifier: MIT
# The differential test's programs, and its long form.

DIFFERENTIAL := $(O)/tests/io/differential
DURATION ?= 60

.PHONY: test-differential test-pair
test-differential:
	@scripts/install-deps build test
	@$(BUILD_AS_USER) WERROR=1 all differential-programs
	scripts/sandbox tests/io/differential/long-form $(O) --duration $(DURATION) \
		$(if $(REPLAY),--replay $(REPLAY)) $(OPTIONS)

test-pair:
	@scripts/install-deps build
	@$(BUILD_AS_USER) WERROR=1 all differential-programs
	$(O)/bysyscall run --io local -- $(DIFFERENTIAL)/pair/pair $(DURATION) $(SEED)

.PHONY: differential-programs
differential-programs: $(addprefix $(DIFFERENTIAL)/,harness program pair/pair with_spy faulty.so)
test-programs: differential-programs

$(DIFFERENTIAL)/harness: $(patsubst %,$(DIFFERENTIAL)/%.o,harness peers state)
$(DIFFERENTIAL)/program: $(patsubst %,$(DIFFERENTIAL)/%.o,program datagrams descriptors evidence \
	files lookups packets peers process races state streams transfers waits)
$(DIFFERENTIAL)/pair/pair: $(patsubst %,$(DIFFERENTIAL)/pair/%.o,driver agent readiness \
	traffic transfers)
$(DIFFERENTIAL)/harness $(DIFFERENTIAL)/program $(DIFFERENTIAL)/pair/pair:
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -pthread -Wl,-z,now -o $@

$(DIFFERENTIAL)/with_spy.o: private OWN_FLAGS = -isystem $(O)/tests/support $(DAEMON_FLAGS)
$(DIFFERENTIAL)/with_spy.o: $(O)/tests/support/spy.bpf.skel.h
$(DIFFERENTIAL)/with_spy: $(DIFFERENTIAL)/with_spy.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(DAEMON_LIBS) -o $@
