# SPDX-License-Identifier: MIT
# libbysyscall-io.so: everything in the plain preload, and the I/O modes.

IO_SONAME := libbysyscall-io.so.0
IO_OBJECTS := $(patsubst %.c,$(O)/%.o,$(wildcard libbysyscall/io/*.c libbysyscall/io/*/*.c))

all: $(O)/libbysyscall-io.so $(O)/$(IO_SONAME)

# Link-time optimisation would part the .symver directives from their functions.
$(IO_OBJECTS): private OWN_FLAGS = $(LIBRARY_FLAGS) -fno-lto

$(O)/libbysyscall-io.map: libbysyscall/io/libbysyscall-io.map.in $(wildcard common/arch/*.h)
	@mkdir -p $(@D)
	$(CC) -E -P -imacros common/arch/arch.h -x c $< -o $@

$(O)/libbysyscall-io.so: $(IO_OBJECTS) $(LIBRARY_OBJECTS) $(O)/libbysyscall-io.map $(STUB_LIBC)
	$(LINK_LIBRARY) -Wl,-soname,$(IO_SONAME)

$(O)/$(IO_SONAME): $(O)/libbysyscall-io.so
	ln -sf $(<F) $@
