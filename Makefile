# SPDX-License-Identifier: MIT
# Every output goes under $(O). The other targets are in mk/.

VERSION := $(shell sed -n 's/^Version: *//p' bysyscall.spec)
SONAME := libbysyscall.so.0

# CHECKED=1 is for testing the I/O modes; see CONTRIBUTING.md.
O ?= build$(if $(CHECKED),/checked)
PREFIX ?= /usr
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
DOCDIR ?= $(DATADIR)/doc/bysyscall
UNITDIR ?= $(PREFIX)/lib/systemd/system
OPTIONS_FILE ?= /etc/$(if $(wildcard /etc/sysconfig),sysconfig,default)/bysyscall
LIBEXECDIR ?= $(PREFIX)/libexec
# Outside LIBDIR, so that the flags that mount it are the same on every distribution.
CONTAINER_LIBDIR ?= $(PREFIX)/lib/bysyscall/lib
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc

# Where the linker looks elsewhere than lib64, a link keeps the documented preload path working.
ifndef LIBDIR
MULTIARCH := $(shell $(CC) -print-multiarch 2>/dev/null)
LIBDIR := $(PREFIX)/$(if $(MULTIARCH),lib/$(MULTIARCH),lib64)
PRELOAD_LINK := $(if $(MULTIARCH),$(PREFIX)/lib64/libbysyscall.so)
endif

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool || echo bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

# The tests and the linters set WERROR. Users' newer compilers should not break their builds.
WARNINGS := -Wall -Wextra -Werror=implicit-function-declaration $(if $(WERROR),-Werror)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -DBYSYSCALL_VERSION='"$(VERSION)"' \
	$(if $(CHECKED),-DCHECKED=1) -I$(O) -Ibpf -Icommon -Idaemon -Ilibbysyscall -Ilibbysyscall/include
LIBDIR_FROM_BINDIR := $(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBDIR)')
DAEMON_FLAGS = -isystem $(O)/bpf -DLIBDIR_FROM_BINDIR='"$(LIBDIR_FROM_BINDIR)"' \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libbpf json-c))
DAEMON_LIBS = $(shell $(PKG_CONFIG) --libs libbpf libdw libelf json-c)
# syscall() must end in a tail call, so the library is optimised whatever CFLAGS say.
LIBRARY_FLAGS := -DIN_LIBRARY -O2 -fPIC -fvisibility=hidden -fno-plt -falign-functions=64
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g $(WARNINGS) -Wno-unused-parameter -Ibpf -Icommon \
	-fdebug-prefix-map='$(CURDIR)'=. -idirafter /usr/include/$(shell uname -m)-linux-gnu

BPF_OBJECTS := $(patsubst %.c,$(O)/%.o,$(filter-out bpf/profile/%,$(wildcard bpf/*.c bpf/*/*.c)))
objects = $(patsubst %.c,$(O)/%.o,$(wildcard $(1)))
CORE_OBJECTS := $(call objects,libbysyscall/core/*.c libbysyscall/core/*/*.c common/query.c common/names.c)
LIBRARY_OBJECTS := $(call objects,libbysyscall/preload/*.c) $(CORE_OBJECTS)
DAEMON_OBJECTS := $(call objects,daemon/*.c daemon/*/*.c common/*.c)

# For targets that run under sudo: the build stays its owner's, who can clean it afterwards.
BUILD_AS_USER = scripts/as-owner $(MAKE) -s -j"$$(nproc)"

# $(call unpack,PACKAGE...): makes the target a folder of their files, and installs nothing.
define unpack
rm -rf $@.new && mkdir -p $@.new
cd $@.new && apt-get -qq -o APT::Sandbox::User=root download $(1)
for package in $@.new/*.deb; do dpkg-deb -x $$package $@.new/files; done
mv $@.new/files $@ && rm -r $@.new
endef

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean FORCE
FORCE:
.DEFAULT_GOAL := all

all: $(O)/bysyscall $(O)/libbysyscall.so $(O)/$(SONAME) $(O)/getpid

clean:
	rm -rf $(O)

# Rewritten only when a compiled-in setting changes, as in `make && make install PREFIX=/opt`.
$(O)/settings: FORCE
	@mkdir -p $(@D)
	@echo '$(LIBDIR_FROM_BINDIR)' | cmp -s - $@ || \
		echo '$(LIBDIR_FROM_BINDIR)' >$@

$(O)/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(O)/bpf/bysyscall.o: $(BPF_OBJECTS)
$(O)/bpf/profiler.o: $(patsubst %.c,$(O)/%.o,$(wildcard bpf/profile/*.bpf.c) bpf/calls/identity.bpf.c)
$(O)/bpf/bysyscall.o $(O)/bpf/profiler.o:
	$(BPFTOOL) gen object $@ $^

$(O)/%.skel.h: $(O)/%.o
	{ echo '/* NOLINTBEGIN */' && $(BPFTOOL) gen skeleton $< && echo '/* NOLINTEND */'; } >$@

$(O)/%.o: %.c bysyscall.spec
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(OWN_FLAGS) -MMD -MP -c $< -o $@

$(O)/daemon/%.o: private OWN_FLAGS = $(DAEMON_FLAGS)
$(patsubst %,$(O)/daemon/lifecycle/%.o,load pins price selftest): $(O)/bpf/bysyscall.skel.h
$(O)/daemon/profile/tracing.o: $(O)/bpf/profiler.skel.h
$(O)/daemon/find.o: $(O)/settings
$(O)/bysyscall: $(DAEMON_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(DAEMON_LIBS) -o $@

$(O)/libbysyscall.map: libbysyscall/preload/libbysyscall.map.in common/calls.h
	@mkdir -p $(@D)
	$(CC) -E -P -Icommon -x c $< -o $@

STUB_LIBC := $(O)/stub/libc.so.6
$(STUB_LIBC): libbysyscall/imports scripts/stub-libc
	@mkdir -p $(@D)
	scripts/stub-libc $< $@ $(CC)

# A preload lands in programs with any libc, so it may need only what the stub has. A build for a
# sanitizer or for coverage needs more, and sets this to -lc.
LIBRARY_LIBS ?= -nodefaultlibs -lgcc $(STUB_LIBC)

# $(call if_linker_knows,OPTION). One that does not know it lacks the feature, too.
if_linker_knows = $(shell $(CC) $(filter -fuse-ld=%,$(CFLAGS) $(LDFLAGS)) -shared -nostdlib \
	-Wl,--fatal-warnings,$(1) -x c /dev/null -o /dev/null 2>/dev/null && echo -Wl,$(1))

# Bound at load, because a signal handler must not run the resolver. Never unloaded, because
# threads keep pointers into it. Old loaders know neither packed relocations nor marked PLTs.
# Initialised first, before another library can make a thread or a filter.
# Two segments load faster than four, by more than all that the constructor does.
LINK_LIBRARY = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,now,-z,defs,-z,nodelete,-z,initfirst \
	$(foreach option,-znoseparate-code -znopack-relative-relocs -znomark-plt --unique=.bss.pages, \
		$(call if_linker_knows,$(option))) \
	$(filter %.o,$^) $(LIBRARY_LIBS) -Wl,--version-script=$(filter %.map,$^) -o $@

$(LIBRARY_OBJECTS): private OWN_FLAGS = $(LIBRARY_FLAGS)
# The calls to it appear only after link-time optimisation.
$(O)/libbysyscall/preload/toolchain.o: private OWN_FLAGS = $(LIBRARY_FLAGS) -fno-lto
$(O)/libbysyscall.so: $(LIBRARY_OBJECTS) $(O)/libbysyscall.map $(STUB_LIBC)
	$(LINK_LIBRARY) -Wl,-soname,$(SONAME),--no-undefined-version

$(O)/$(SONAME): $(O)/libbysyscall.so
	ln -sf $(<F) $@

$(O)/getpid: $(O)/examples/getpid.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

include $(patsubst %,mk/%.mk,raw io install test cpython real bench lint dist)
-include $(filter-out $(O)/vm/% $(WORDPRESS)/%,$(wildcard $(O)/*/*.d $(O)/*/*/*.d $(O)/*/*/*/*.d \
	$(O)/libbysyscall/*/*/*/*.d))
