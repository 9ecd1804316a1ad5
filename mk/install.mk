# SPDX-License-Identifier: MIT
# install and uninstall. Both work from the one list that the rules below add to.

INSTALLED :=
UNITS := bysyscall.service bysyscall-broker.service bysyscall-broker.socket bysyscall-folders.service

# $(call installs,MODE,SOURCE,DESTINATION)
define installs
INSTALLED += $(3)
$(DESTDIR)$(3): $(2) FORCE
	install -D -m $(1) $$< $$@.new && mv -f $$@.new $$@
endef

# $(call links,TARGET,LINK)
define links
INSTALLED += $(2)
$(DESTDIR)$(2): FORCE
	mkdir -p $$(@D) && ln -sfn $(shell realpath -ms --relative-to=$(dir $(2)) $(1)) $$@
endef

$(eval $(call installs,755,$(O)/bysyscall,$(BINDIR)/bysyscall))
$(eval $(call installs,755,$(O)/getpid,$(LIBEXECDIR)/bysyscall/getpid))
$(eval $(call installs,755,$(O)/libbysyscall.so,$(LIBDIR)/$(SONAME)))
$(eval $(call links,$(LIBDIR)/$(SONAME),$(LIBDIR)/libbysyscall.so))
$(if $(PRELOAD_LINK),$(eval $(call links,$(LIBDIR)/$(SONAME),$(PRELOAD_LINK))))
$(eval $(call installs,755,$(O)/libbysyscall-io.so,$(LIBDIR)/$(IO_SONAME)))
$(eval $(call links,$(LIBDIR)/$(IO_SONAME),$(LIBDIR)/libbysyscall-io.so))
$(if $(PRELOAD_LINK),$(eval $(call links,$(LIBDIR)/$(IO_SONAME),$(PRELOAD_LINK:.so=-io.so))))
$(eval $(call installs,644,$(O)/bysyscall.pc,$(LIBDIR)/pkgconfig/bysyscall.pc))
$(foreach header,$(wildcard libbysyscall/include/bysyscall/*.h), \
	$(eval $(call installs,644,$(header),$(INCLUDEDIR)/bysyscall/$(notdir $(header)))))
$(foreach unit,$(UNITS),$(eval $(call installs,644,$(O)/$(unit),$(UNITDIR)/$(unit))))
$(eval $(call links,$(UNITDIR)/bysyscall-folders.service,$(UNITDIR)/sysinit.target.wants/bysyscall-folders.service))
# Copies, in a folder that holds nothing else. Running containers would not see a new folder.
$(foreach library,libbysyscall.so libbysyscall-io.so, \
	$(eval $(call installs,755,$(O)/$(library),$(CONTAINER_LIBDIR)/$(library))))
$(eval $(call installs,644,packaging/selinux/bysyscall.cil,$(DATADIR)/selinux/packages/bysyscall.cil))
$(eval $(call installs,644,$(O)/cdi.yaml,$(SYSCONFDIR)/cdi/bysyscall.yaml))
$(eval $(call installs,644,packaging/apparmor/bysyscall,$(SYSCONFDIR)/apparmor.d/abstractions/bysyscall))
$(foreach file,$(RAW_HELPERS) $(EXAMPLE_HOOKS), \
	$(eval $(call installs,755,$(file),$(LIBDIR)/bysyscall/$(notdir $(file)))))
$(eval $(call installs,644,docs/bysyscall.8,$(DATADIR)/man/man8/bysyscall.8))
$(eval $(call installs,644,docs/libbysyscall.7,$(DATADIR)/man/man7/libbysyscall.7))
$(foreach page,README.md CHANGELOG.md CONTRIBUTING.md $(wildcard docs/*.md docs/*.svg), \
	$(eval $(call installs,644,$(O)/doc/$(page),$(DOCDIR)/$(notdir $(page)))))
$(foreach example,examples/count.c examples/fail.c, \
	$(eval $(call installs,644,$(example),$(DOCDIR)/$(example))))
$(eval $(call installs,644,$(O)/completion.bash,$(DATADIR)/bash-completion/completions/bysyscall))

# $(call names_in,TABLE): the first column of a table in common/.
names_in = $(strip $(shell echo '$(1)(NAME)' | \
	$(CC) -E -P -Ibpf -Icommon -imacros common/names.h '-DNAME(name, ...)=name' -x c -))
GROUP_NAMES = $(call names_in,FOR_EACH_GROUP)
MODE_NAMES = $(call names_in,FOR_EACH_MODE)
LAYOUT_VERSION = $(shell sed -n 's/^.define LAYOUT_VERSION "\(.*\)".*/\1/p' bpf/abi/layout.h)

TEMPLATE_VARIABLES := VERSION BINDIR LIBDIR CONTAINER_LIBDIR INCLUDEDIR OPTIONS_FILE GROUP_NAMES \
	MODE_NAMES LAYOUT_VERSION
$(addprefix $(O)/,bysyscall.pc cdi.yaml completion.bash $(UNITS)): $(O)/%: packaging/%.in FORCE
	@mkdir -p $(@D)
	sed $(foreach name,$(TEMPLATE_VARIABLES),-e 's|@$(name)@|$($(name))|') $< >$@.new
	mv -f $@.new $@

# The pages are installed side by side.
$(O)/doc/%: %
	@mkdir -p $(@D)
	sed -E 's,\]\((docs|\.\.)/,](,g' $< >$@

# The operator's to edit, so never replaced or removed.
$(DESTDIR)$(OPTIONS_FILE):
	install -D -m 644 packaging/options $@

REFRESH_LOADER = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ldconfig)

.PHONY: install uninstall
install: $(addprefix $(DESTDIR),$(INSTALLED) $(OPTIONS_FILE))
	$(REFRESH_LOADER)

# The daemon would outlive its files, and no command would be left to stop it.
UNLOAD = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || [ ! -x $(BINDIR)/bysyscall ] || { \
	[ ! -d /run/systemd/system ] || systemctl disable --now $(UNITS); \
	$(BINDIR)/bysyscall disable --all; $(BINDIR)/bysyscall stop --unmount; })

uninstall:
	$(UNLOAD)
	rm -f $(addprefix $(DESTDIR),$(INSTALLED))
	rm -df $(addprefix $(DESTDIR),$(CONTAINER_LIBDIR) $(PREFIX)/lib/bysyscall $(LIBDIR)/bysyscall \
		$(INCLUDEDIR)/bysyscall $(LIBEXECDIR)/bysyscall $(DOCDIR)/examples $(DOCDIR))
	$(REFRESH_LOADER)
