# SPDX-License-Identifier: MIT
# The runtime of --raw and --hook, which is for x86-64 alone.

$(O)/syscall_names.h:
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) -E -dM - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/NAME(\1)/p' | sort >$@
$(O)/common/syscall_names.o: $(O)/syscall_names.h

ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
HAS_RAW := yes
raw = $(patsubst %,$(O)/libbysyscall/raw/%.o,$(1))
EXAMPLE_HOOKS := $(O)/examples/count.so $(O)/examples/fail.so

all: $(O)/bysyscall-raw $(EXAMPLE_HOOKS)

# These run with the program's TLS and vector registers, so the compiler may touch neither.
$(call raw,answers context dispatch services signals) \
$(call objects,common/inject/follow.c common/inject/inject.c): private OWN_FLAGS = \
	-O2 -mgeneral-regs-only -fno-stack-protector -fno-builtin -fno-strict-aliasing -falign-functions=64

$(O)/%.o: %.S
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) -MMD -MP -c $< -o $@

$(O)/bysyscall-raw: $(call raw,$(basename $(notdir $(wildcard libbysyscall/raw/*.[cS])))) \
		$(call objects,common/*.c common/inject/*.c) $(CORE_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -pie -Wl,-z,now,--export-dynamic-symbol='bysyscall_*' $^ -lZydis -lelf -o $@

$(O)/bysyscall: $(call objects,common/inject/*.c)
$(EXAMPLE_HOOKS): private CFLAGS += -mgeneral-regs-only
endif
