# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Fetching and booting guests. Everything comes from apt, is unpacked under $CACHE, and is never
# installed on the host.

VM=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
CACHE=$(realpath -m "${BUILD:-build}/vm")
MIRROR=${MIRROR:-http://deb.debian.org/debian}
PATH=$PATH:/usr/sbin:/sbin
MODULES="virtio_pci virtio_blk crc32c ext4 overlay tcp_diag unix_diag"
PROCESSORS=(-smp 2)
DISKS=() # after the root

PACKAGES=base-files,base-passwd,bash,dash,coreutils,util-linux,mount,grep,sed,mawk,findutils,diffutils
PACKAGES+=,libc-bin,iproute2,procps,ncurses-bin,perl,bats,jq,strace,bpftool,binutils,fakeroot
PACKAGES+=,libjemalloc2,libfaketime,python3,openssl,git,make,libbpf-dev,libjson-c-dev,libc6-dev,libzydis-dev,libdw-dev

# The guests run binaries built on the host, so they need a libc as new as the host's.
# shellcheck source=/dev/null
USERLAND=${USERLAND:-$(. /etc/os-release && [[ $ID == debian ]] && echo "$VERSION_CODENAME" || echo stable)}

# Usage: private_apt SUITE ARCH TOOL ARGUMENT...
private_apt() {
	local state=$CACHE/apt-$1-$2 trust="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
	local options=(-o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state"
		-o Dir::Etc::SourceList="$state/sources" -o Dir::Etc::SourceParts=/dev/null
		-o APT::Architecture="$2" -o APT::Architectures="$2" -o APT::Sandbox::User=root -qq)

	if [[ ! -e $state/updated ]]; then
		mkdir -p "$state/lists/partial"
		echo "deb $trust $MIRROR $1 main" >"$state/sources"
		[[ $1 == bullseye || $1 == *-backports ]] ||
			echo "deb $trust $MIRROR-security $1-security main" >>"$state/sources"
		apt-get "${options[@]}" update && touch "$state/updated"
	fi
	"$3" "${options[@]}" "${@:4}"
}

# Usage: fetch_kernel ARCH SUITE METAPACKAGE. Leaves vmlinuz and an initramfs tree in $kernel.
fetch_kernel() {
	local work package parts release

	kernel=$CACHE/$2-$3
	[[ ! -e $kernel ]] || return 0
	work=$kernel.new
	rm -rf "$work" && mkdir -p "$work/initramfs/"{bin,modules}
	package=$(private_apt "$2" "$1" apt-cache depends "$3" | awk '/Depends: linux-image/ { print $2; exit }')
	# Newer kernels come in several packages.
	mapfile -t parts < <(private_apt "$2" "$1" apt-cache depends "$package" |
		awk '/ Depends: linux-(base|binary|modules)-[0-9]/ { print $2 }')
	(cd "$work" && private_apt "$2" "$1" apt-get download "$package" "${parts[@]}" &&
		private_apt "${2%-backports}" "$1" apt-get download busybox-static)
	for deb in "$work"/*.deb; do dpkg-deb -x "$deb" "$work/files"; done
	# Since /usr was merged, packages have nothing outside it.
	for folder in bin lib; do
		[[ -e $work/files/$folder ]] || ln -s "usr/$folder" "$work/files/$folder"
	done

	release=$(ls "$work/files/lib/modules")
	depmod -b "$work/files" "$release"
	# Numbered, so that they load in the order of their dependencies.
	# shellcheck disable=SC2086 # several words
	modprobe -a -d "$work/files" -S "$release" --show-depends $MODULES |
		awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
		while read -r number module; do
			xz -dcf "$module" >"$work/initramfs/modules/$number.ko"
		done
	cp "$work/files/bin/busybox" "$work/initramfs/bin"
	cp "$(find "$work/files" -type f -name 'vmlinuz*')" "$work/vmlinuz"
	rm -r "$work/files" "$work"/*.deb
	mv "$work" "$kernel"
}

# Usage: fetch_root NAME MMDEBSTRAP_OPTION... Leaves a tree in $root, and its image in $root.ext4.
fetch_root() {
	root=$CACHE/$1-$(cksum <<<"$USERLAND $*" | cut -d ' ' -f 1)
	[[ ! -e $root.ext4 ]] || return 0
	rm -rf "$root" && mkdir -p "$CACHE"
	mmdebstrap --quiet --aptopt='APT::Sandbox::User "root"' "${@:2}" "$USERLAND" "$root" "$MIRROR"
	# Unpacking alone runs no maintainer script.
	[[ -e $root/etc/passwd ]] || cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
	[[ -e $root/etc/group ]] || cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
	[[ -L $root/usr/bin/awk ]] || ln -s mawk "$root/usr/bin/awk"
	mke2fs -q -t ext4 -O ^has_journal -d "$root" "$root.new" 2G >/dev/null
	mv "$root.new" "$root.ext4"
}

# Usage: fetch_test_root ARCH. A root with what the suite needs.
fetch_test_root() {
	fetch_root "root-$1" --variant=extract --architectures="$1" --include="$PACKAGES"
}

# Usage: fetch_musl ARCH. Leaves Debian's packages unpacked in $musl.
fetch_musl() {
	musl=$CACHE/$USERLAND-musl-$1
	[[ ! -e $musl ]] || return 0
	rm -rf "$musl.new" && mkdir -p "$musl.new"
	(cd "$musl.new" && private_apt "$USERLAND" "$1" apt-get download musl musl-dev)
	for deb in "$musl.new"/*.deb; do dpkg-deb -x "$deb" "$musl.new" && rm "$deb"; done
	# Before /usr was merged, the shared library was apart from the rest.
	for shared in "$musl.new"/lib/*-musl/libc.so; do
		[[ ! -f $shared ]] || cp --remove-destination "$shared" "$musl.new"/usr/lib/*-musl
	done
	mv "$musl.new" "$musl"
}

# Usage: build_for ARCH TARGET. Sets $binaries. The host's architecture uses the files that are built already.
build_for() {
	binaries=$BUILD
	[[ $1 != "$(dpkg --print-architecture)" ]] || return 0
	binaries=$BUILD/$1
	case $1 in
	amd64) triplet=x86_64-linux-gnu ;;
	arm64) triplet=aarch64-linux-gnu ;;
	esac
	"$VM/../../scripts/install-deps" "cross-$1"
	fetch_musl "$1"
	MUSL_ROOT=$musl make -s -k O="$binaries" CC="$triplet-gcc" userlands ||
		echo "some userlands could not be fetched" >&2
	PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/$triplet/pkgconfig \
		make -s -j"$(nproc)" O="$binaries" CC="$triplet-gcc --sysroot=$root" WERROR=1 \
		LDFLAGS="-Wl,-rpath-link,$root/usr/lib/$triplet:$root/lib/$triplet" "$2"
}

# Usage: boot ARCH OVERLAY WORD...
#
# Boots $kernel on a throw-away copy of $root, with the files of OVERLAY on top and the words on
# its command line. Succeeds if tests/vm/main does.
boot() {
	local work qemu console status
	work=$(mktemp -d "$CACHE/boot.XXXXXX")

	cp -a "$kernel/initramfs" "$work/tree"
	cp -a "$2" "$work/tree/overlay"
	cp "$VM/init" "$work/tree/init"
	(cd "$work/tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs"
	case $1 in
	amd64) qemu=(qemu-system-x86_64 -M q35 -cpu "Westmere,+fsgsbase,+xsave,+xsaveopt,+avx,level=13") console=ttyS0 ;;
	arm64) qemu=(qemu-system-aarch64 -M virt -cpu cortex-a76) console=ttyAMA0 ;;
	esac
	# One host thread, because multi-threaded emulation makes guests panic now and then.
	timeout --foreground 7200 "${qemu[@]}" -accel tcg,thread=single "${PROCESSORS[@]}" -m 4G \
		-nodefaults -nic none -no-reboot -display none -serial stdio -kernel "$kernel/vmlinuz" \
		-initrd "$work/initramfs" -drive "file=$root.ext4,format=raw,if=virtio,snapshot=on" "${DISKS[@]}" \
		-append "console=$console loglevel=3 panic=-1 mitigations=off tsc=reliable ${*:3}" </dev/null |
		sed -u 's/\r$//; s/.*\r//' | tee "$work/log"
	grep -qx 'guest: passed' "$work/log" && status=0 || status=1
	rm -r "$work"
	return $status
}

# Usage: new_overlay. Leaves in $overlay the part of the checkout that tests need.
new_overlay() {
	overlay=$(mktemp -d "$CACHE/overlay.XXXXXX")
	chmod 755 "$overlay"
	mkdir "$overlay/src"
	cp -r "$VM/../.."/{tests,scripts,docs,bysyscall.spec} "$overlay/src"
	install -D -m 644 {"$VM/../..","$overlay/src"}/libbysyscall/imports
}

# A root that boots, with what the tests of the packages and of containers need.
fetch_systemd_root() {
	local packages=systemd,systemd-sysv,udev,dbus,rpm,perl,bats,jq,man-db,bash-completion
	packages+=,libbpf1,libjson-c5,libzydis-dev,libdw1
	packages+=,podman,crun,uidmap,apparmor,redis-server,strace,selinux-policy-default

	fetch_root systemd --variant=essential --dpkgopt=force-unsafe-io --include="$packages"
}

# Usage: boot_systemd ARCH BATS_FILE WORD... Runs the file once the guest has booted.
boot_systemd() {
	echo "prove -v --exec 'bats --tap --print-output-on-failure' $2" >"$overlay/src/plan"
	install -D -m 644 /dev/stdin "$overlay/etc/systemd/system/tests.service" <<-'END'
		[Unit]
		Requires=multi-user.target
		After=multi-user.target
		[Service]
		ExecStart=/src/tests/vm/main
		StandardOutput=file:/dev/console
	END
	boot "$1" "$overlay" init_program=/lib/systemd/systemd systemd.unit=tests.service \
		systemd.show_status=0 systemd.getty_auto=0 systemd.mask=getty.target "${@:3}"
}
