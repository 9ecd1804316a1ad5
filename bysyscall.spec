# Outside Fedora, rpmbuild may lack these macros.
%if %{undefined _unitdir}
%global _unitdir %{_prefix}/lib/systemd/system
%global ldconfig /sbin/ldconfig
%define systemd_post() if [ $1 -eq 1 ] && [ -d /run/systemd/system ]; then systemctl daemon-reload; systemctl preset %{?*} || :; fi
%define systemd_preun() if [ $1 -eq 0 ] && [ -d /run/systemd/system ]; then systemctl disable --now %{?*} || :; fi
%endif
%if %{undefined systemd_postun_with_reload}
%define systemd_postun_with_reload() if [ -d /run/systemd/system ]; then systemctl daemon-reload; [ $1 -eq 0 ] || systemctl try-reload-or-restart %{?*} || :; fi
%endif

Name:           bysyscall
Version:        0.4.0
Release:        1%{?dist}
Summary:        Make Linux programs faster by not making system calls
# The BPF programs are the part with a choice.
License:        MIT AND (MIT OR GPL-2.0-only)
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  bpftool
BuildRequires:  clang
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libbpf) >= 1.1
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  systemd-rpm-macros
%ifarch x86_64
BuildRequires:  zydis-devel >= 4
%endif

%global paths PREFIX=%{_prefix} LIBDIR=%{_libdir} LIBEXECDIR=%{_libexecdir} DOCDIR=%{_docdir}/%{name} UNITDIR=%{_unitdir} OPTIONS_FILE=%{_sysconfdir}/sysconfig/%{name}

%description
BPF programs keep a table of facts about each thread up to date. A library,
loaded into an unmodified program, answers system calls from that table and
asks the kernel whenever it is in doubt.

%prep
%autosetup

%build
%set_build_flags
%make_build %{paths}

%install
%make_install %{paths}
rm -r %{buildroot}%{_sysconfdir}/apparmor.d

%check
# Without a daemon this tests the fallback. The full suite needs root.
build/bysyscall run build/getpid 1000

%post
%{?ldconfig}
%systemd_post %{name}.service %{name}-broker.socket

%preun
%systemd_preun %{name}.service %{name}-broker.socket %{name}-folders.service
# No unit may name a library that is gone. The daemon may have been started by hand.
if [ $1 -eq 0 ]; then
    %{_bindir}/%{name} disable --all || :
    %{_bindir}/%{name} stop --unmount >/dev/null || :
fi

%postun
%{?ldconfig}
%systemd_postun_with_reload %{name}.service %{name}-broker.service

%files
%license LICENSE
%doc %{_docdir}/%{name}/
%config(noreplace) %{_sysconfdir}/sysconfig/%{name}
%config(noreplace) %{_sysconfdir}/cdi/%{name}.yaml
%{_bindir}/%{name}
%{_datadir}/bash-completion/completions/%{name}
%{_datadir}/selinux/packages/%{name}.cil
%{_includedir}/%{name}/
%{_libdir}/%{name}/
%{_libdir}/lib%{name}-io.so
%{_libdir}/lib%{name}-io.so.0
%{_libdir}/lib%{name}.so
%{_libdir}/lib%{name}.so.0
%{_libdir}/pkgconfig/%{name}.pc
%{_libexecdir}/%{name}/
%{_mandir}/man7/lib%{name}.7*
%{_mandir}/man8/%{name}.8*
%{_prefix}/lib/%{name}/
%{_unitdir}/%{name}-broker.service
%{_unitdir}/%{name}-broker.socket
%{_unitdir}/%{name}-folders.service
%{_unitdir}/%{name}.service
%{_unitdir}/sysinit.target.wants/%{name}-folders.service

%changelog
* Thu Dec 31 2026 bysyscall maintainers <maintainers@users.noreply.bysyscall.example> - 0.4.0-1
- Add enable, disable, tune, a profile of the whole machine, and the local mode
- Run hooks on arm64

* Tue Dec 29 2026 bysyscall maintainers <maintainers@users.noreply.bysyscall.example> - 0.3.0-1
- Serve containers, hardened services, path lookups and getrandom
- Add status -p, metrics, compare, pause and resume
