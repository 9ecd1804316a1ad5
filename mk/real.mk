# SPDX-License-Identifier: MIT
# Debian's browsers, sshd, proot, qemu-user and CRIU, natively and with the library.

REAL_PROGRAMS := $(addprefix $(O)/tests/real/,draws ids)
REAL_SSHD := $(O)/tests/real/openssh-server

.PHONY: test-real real-programs
test-real:
	@scripts/install-deps build real vm
	@$(BUILD_AS_USER) WERROR=1 all real-programs
	BUILD=$(O) tests/real/run $(TESTS)

real-programs: $(REAL_PROGRAMS) $(REAL_SSHD)

$(REAL_PROGRAMS): %: %.o
	$(CC) $(CFLAGS) $(LDFLAGS) $< -pthread -o $@

# Unpacked, because to install it would add a user to this machine and enable a service.
$(REAL_SSHD):
	$(call unpack,openssh-server)
