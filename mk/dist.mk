# SPDX-License-Identifier: MIT
# The source tarball, and the packages, which are built from it.

DIST ?= $(O)/dist
RELEASE := bysyscall-$(VERSION)
TARBALL := $(DIST)/$(RELEASE).tar.gz
DIST_FILES := .ci .clang-format .clang-tidy CHANGELOG.md CONTRIBUTING.md LICENSE Makefile README.md bysyscall.spec \
	bench bpf common daemon debian docs examples libbysyscall mk packaging scripts tests

.PHONY: dist deb rpm
dist: $(TARBALL)

$(TARBALL): FORCE
	rm -rf $(DIST)/source && mkdir -p $(DIST)/source/$(RELEASE)
	cp -r $(DIST_FILES) $(DIST)/source/$(RELEASE)
	scripts/stamp-release $(DIST)/source/$(RELEASE) $(VERSION)
	tar -C $(DIST)/source --sort=name --owner=0 --group=0 -czf $@ $(RELEASE)
	rm -r $(DIST)/source

# The inner builds must not see our variables.
ISOLATED := env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL -u O -u DIST -u VERSION

deb: $(TARBALL)
	@scripts/install-deps build deb
	rm -rf $(DIST)/$(RELEASE) && tar -xf $< -C $(DIST)
	cd $(DIST)/$(RELEASE) && $(ISOLATED) dpkg-buildpackage --no-sign
	rm -r $(DIST)/$(RELEASE)

# Debian's rpm knows neither what is installed nor any hardening flags, and its sh is no bash.
ON_DEBIAN = --nodeps --define "optflags $$(dpkg-buildflags --get CFLAGS) $$(dpkg-buildflags --get CPPFLAGS)" \
	--define '__brp_compress bash /usr/lib/rpm/brp-compress' \
	--define "build_ldflags $$(dpkg-buildflags --get LDFLAGS) -Wl,-z,now -s"

rpm: $(TARBALL)
	@scripts/install-deps build rpm
	$(ISOLATED) rpmbuild -ta $< --define '_topdir $(abspath $(DIST))/rpmbuild' \
		$(if $(wildcard /etc/debian_version),$(ON_DEBIAN))
	find $(DIST)/rpmbuild -name '*.rpm' -exec mv -t $(DIST) {} +
	rm -r $(DIST)/rpmbuild
