# SPDX-License-Identifier: MIT
# What tests/userlands/userlands.bats runs: programs for other libcs, and the libraries as packagers build them.

USERLANDS := $(addprefix $(O)/tests/userlands/,glibc-2.17 glibc-2.28 musl)
USERLAND_PROGRAMS := ask bare threaded host lib/plugin.so lib/fake_uid.so

# Without a network, the programs of a userland are left out, and their tests are skipped.
FETCHED := $(USERLANDS:=/lib/Scrt1.o)
TRY_USERLANDS = $(BUILD_AS_USER) -k userlands || echo "some userlands could not be fetched" >&2

.PHONY: userlands contained-programs
contained-programs: $(addprefix $(O)/tests/userlands/,musl/contained $(addprefix glibc-2.28/,ask contained coalescing))
userlands: $(FETCHED)
test-programs: $(foreach userland,$(patsubst %/lib/Scrt1.o,%,$(wildcard $(FETCHED))), \
	$(addprefix $(userland)/,$(USERLAND_PROGRAMS) $(if $(findstring glibc,$(notdir $(userland))),modes,kinds kinds-static)))

$(O)/tests/userlands/%/lib/Scrt1.o: tests/userlands/fetch tests/userlands/sources
	$< $* $(MACHINE) $(O)/tests/userlands/$*

# The compiler's own headers and the kernel's come after the userland's. tests/run mounts the build
# at /run/build. An RPATH, unlike a RUNPATH, also serves the plugin. libgcc's outline atomics need glibc.
userland = $(O)/tests/userlands/$*
USERLAND_CC = $(CC) $(BASE_FLAGS) -O2 -fPIC -U_FORTIFY_SOURCE -nostdinc -isystem $(userland)/include \
	$(shell $(CC) -E -Wp,-v -x c /dev/null 2>&1 | sed -n 's/^ \//-idirafter \//p') -nostdlib \
	$(if $(filter aarch64,$(MACHINE)),-mno-outline-atomics) \
	-Wl,--no-as-needed,--disable-new-dtags,-rpath,/run/build/tests/userlands/$*/lib \
	-Wl,-rpath-link,$(userland)/lib $(filter %.c,$^) -o $@
# $(call libc_with,NAME...). musl has everything in one.
libc_with = -L$(userland)/lib $(if $(filter musl,$*),-l:libc.so, \
	$(addprefix -l:,$(1) libc.so.6 libc_nonshared.a ld.so)) -lgcc
USERLAND_LINK = $(USERLAND_CC) -include tests/userlands/probed.h -pie \
	-Wl,--dynamic-linker=/run/build/tests/userlands/$*/lib/ld.so \
	$(addprefix $(userland)/lib/,Scrt1.o crti.o crtn.o)
USERLAND_SUPPORT := $(O)/tests/userlands/%/lib/Scrt1.o $(wildcard tests/support/*.h common/arch/*.h) \
	$(patsubst %,tests/support/%.c,cases ids spy) tests/userlands/probed.h
USERLAND_CASES := $(USERLAND_SUPPORT) tests/userlands/calls.c

$(O)/tests/userlands/%/ask: $(O)/tests/userlands/%/lib/Scrt1.o tests/fixtures/ask.c
	$(USERLAND_LINK) $(call libc_with)
$(O)/tests/userlands/%/kinds: $(O)/tests/userlands/%/lib/Scrt1.o tests/raw/fixtures/kinds.c
	$(USERLAND_LINK) $(call libc_with)
$(O)/tests/userlands/%/kinds-static: $(O)/tests/userlands/%/lib/Scrt1.o tests/raw/fixtures/kinds.c
	$(USERLAND_CC) -static $(addprefix $(userland)/lib/,Scrt1.o crti.o libc.a crtn.o) -lgcc
$(O)/tests/userlands/%/bare: $(USERLAND_CASES)
	$(USERLAND_LINK) $(call libc_with)
$(O)/tests/userlands/%/threaded: $(USERLAND_CASES) tests/userlands/threads.c
	$(USERLAND_LINK) $(call libc_with,librt.so.1 libpthread.so.0)
$(O)/tests/userlands/%/host: $(USERLAND_CASES) tests/userlands/host.c
	$(USERLAND_LINK) $(call libc_with,libdl.so.2)
$(O)/tests/userlands/%/modes: $(USERLAND_SUPPORT) $(wildcard tests/io/sockets/*.h) tests/support/tasks.c \
		tests/userlands/modes.c
	$(USERLAND_LINK) $(call libc_with,libpthread.so.0)
CONTAINED_SUPPORT := $(filter-out %/spy.c,$(USERLAND_SUPPORT)) tests/support/tasks.c tests/userlands/tripwire.c
$(O)/tests/userlands/%/contained: $(CONTAINED_SUPPORT) tests/userlands/contained.c
	$(USERLAND_LINK) $(call libc_with,libpthread.so.0)
$(O)/tests/userlands/%/coalescing: $(CONTAINED_SUPPORT) $(wildcard tests/io/sockets/*.h) tests/io/sockets/coalesce_test.c
	$(USERLAND_LINK) $(call libc_with,libpthread.so.0)
$(O)/tests/userlands/%/lib/plugin.so: $(O)/tests/userlands/%/lib/Scrt1.o tests/userlands/plugin.c
	$(USERLAND_CC) -shared $(call libc_with,libpthread.so.0)
$(O)/tests/userlands/%/lib/fake_uid.so: $(O)/tests/userlands/%/lib/Scrt1.o tests/userlands/fake_uid.c
	$(USERLAND_CC) -shared -Wl,--hash-style=sysv

# What current releases of all three distributions ask for.
HARDENING = -O2 -fstack-protector-strong -fstack-clash-protection -Wformat -Werror=format-security \
	$(if $(filter x86_64,$(MACHINE)),-fcf-protection,-mbranch-protection=standard -moutline-atomics)
# $(call dpkg_flags,VARIABLE,OPTION). What debian/rules gets here, if this machine has dpkg.
dpkg_flags = $(shell DEB_HOST_ARCH=$(DEBIAN_MACHINE) \
	DEB_BUILD_MAINT_OPTIONS='hardening=+all $(2)' dpkg-buildflags --get $(1) 2>/dev/null)
fortify = -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=$(1)

debian_CFLAGS = $(HARDENING) $(call dpkg_flags,CFLAGS,optimize=-lto) $(call fortify,2)
debian_LDFLAGS = $(call dpkg_flags,LDFLAGS,optimize=-lto)
ubuntu_CFLAGS = $(HARDENING) $(call dpkg_flags,CFLAGS,optimize=+lto) $(call fortify,3)
ubuntu_LDFLAGS = $(call dpkg_flags,LDFLAGS,optimize=+lto) -Wl,-Bsymbolic-functions
# Without the GCC spec files that only Fedora has.
fedora_CFLAGS = $(HARDENING) -flto=auto -ffat-lto-objects -fexceptions -fno-omit-frame-pointer \
	$(call fortify,3)
fedora_LDFLAGS = -Wl,-z,relro,--as-needed,-z,now $(call if_linker_knows,-zpack-relative-relocs)

test-programs: $(addprefix $(O)/tests/packaged/,debian ubuntu fedora)
$(O)/tests/packaged/%: FORCE
	@mkdir -p $@
	$(MAKE) O=$@ CPPFLAGS= CFLAGS='$($*_CFLAGS)' LDFLAGS='$($*_LDFLAGS)' \
		$@/libbysyscall.so $@/libbysyscall-io.so
