# SPDX-License-Identifier: MIT
# libbysyscall-io.so: everything in the plain preload, and the I/O modes.

IO_SONAME := libbysyscall-io.so.0
IO_REBUILT := $(patsubst %,$(O)/libbysyscall/io/%.o,seccomp syscall)
IO_OBJECTS := $(patsubst %.c,$(O)/%.o,$(wildcard libbysyscall/io/*.c libbysyscall/io/*/*.c)) $(IO_REBUILT) \
	$(filter-out $(subst /libbysyscall/io/,/libbysyscall/,$(IO_REBUILT)),$(LIBRARY_OBJECTS))

all: $(O)/libbysyscall-io.so $(O)/$(IO_SONAME)

$(O)/libbysyscall/io/%.o: private OWN_FLAGS = $(LIBRARY_FLAGS) -DWITH_IO
$(IO_REBUILT): $(O)/libbysyscall/io/%.o: libbysyscall/%.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(OWN_FLAGS) -MMD -MP -c $< -o $@

$(O)/libbysyscall-io.map: libbysyscall/libbysyscall.map.in libbysyscall/calls.h libbysyscall/io/wrapped.h
	$(CC) -E -P -DWITH_IO -x c $< -o $@

$(O)/libbysyscall-io.so: $(IO_OBJECTS) $(O)/libbysyscall-io.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(IO_SONAME),-z,now,-z,defs,-z,nodelete \
		-Wl,--version-script=$(O)/libbysyscall-io.map $(IO_OBJECTS) -luring -o $@

$(O)/$(IO_SONAME): $(O)/libbysyscall-io.so
	ln -sf $(<F) $@
