# SPDX-License-Identifier: MIT
# The runtime of --raw and --hook.

$(O)/syscall_names.h:
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) -E -dM - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/NAME(\1)/p' | sort >$@
$(O)/common/syscall_names.o: $(O)/syscall_names.h

RAW_HELPERS := $(addprefix $(O)/bysyscall-,runtime scan raw)
EXAMPLE_HOOKS := $(O)/examples/count.so $(O)/examples/fail.so
INJECT_OBJECTS := $(call objects,common/inject/*.c)
RUNTIME_OBJECTS := $(patsubst %,$(O)/%.o,$(basename $(wildcard libbysyscall/raw/*.[cS] libbysyscall/raw/$(MACHINE)/*.[cS])))
SCAN_OBJECTS := $(call objects,libbysyscall/raw/scan/*.c libbysyscall/raw/$(MACHINE)/scan/*.c)

RUNTIME_FLAGS_aarch64 := -mno-outline-atomics
DECODER_x86_64 := -lZydis
SCAN_LIBS := $(DECODER_$(MACHINE)) -lelf

all: $(RAW_HELPERS) $(EXAMPLE_HOOKS)

# These run with the program's TLS and vector registers, so the compiler may touch neither. They
# have no libc, and some run before their own relocation. No unwinder looks for their tables.
$(RUNTIME_OBJECTS) $(INJECT_OBJECTS) $(O)/common/syscall_names.o: private OWN_FLAGS = \
	-O2 -fPIE -fvisibility=hidden -mgeneral-regs-only -fno-stack-protector -fno-builtin -fno-lto \
	-fno-asynchronous-unwind-tables -fno-unwind-tables -fno-exceptions -ffunction-sections -fdata-sections \
	-fno-strict-aliasing $(RUNTIME_ALIGNMENT) $(RUNTIME_FLAGS_$(MACHINE)) -U_FORTIFY_SOURCE -Wp,-U_FORTIFY_SOURCE

# Only what each call runs, since every program pays for the runtime's size.
$(patsubst %,$(O)/libbysyscall/raw/%.o,answers context dispatch threads): private RUNTIME_ALIGNMENT = -falign-functions=64

$(O)/%.o: %.S
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) -Ilibbysyscall -MMD -MP -c $< -o $@

# start.c loads and relocates it: code at its offsets in the file, one data segment, plain RELA.
$(O)/bysyscall-runtime: $(RUNTIME_OBJECTS) $(INJECT_OBJECTS) $(O)/common/syscall_names.o \
		$(filter-out $(addprefix %/,generator.o libc.o locking.o next.o setup.o status.o),$(CORE_OBJECTS))
	$(CC) $(CFLAGS) -nostdlib -static-pie -Wl,-e,start,-z,norelro,-z,noseparate-code,--build-id \
		-Wl,--gc-sections,--defsym=__dso_handle=start $^ -lgcc -o $@

$(O)/bysyscall-scan: $(SCAN_OBJECTS) $(O)/common/messages.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(SCAN_LIBS) -o $@

$(O)/bysyscall-raw: $(O)/libbysyscall/raw/host/main.o \
		$(patsubst %,$(O)/common/%.o,messages syscall_names)
	$(CC) $(CFLAGS) $(LDFLAGS) -pie -Wl,-z,now,--export-dynamic-symbol='bysyscall_*' $^ -o $@

$(O)/bysyscall: $(INJECT_OBJECTS)
$(EXAMPLE_HOOKS): private CFLAGS += -mgeneral-regs-only
