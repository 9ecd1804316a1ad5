/* SPDX-License-Identifier: MIT */
/*
 * The rest of libc's functions that may block. tests/io/wrappers/blocking.py finds them in its
 * code, and a test fails if one is not wrapped.
 */
#ifndef BYSYSCALL_IO_BLOCKING_H
#define BYSYSCALL_IO_BLOCKING_H

/* clang-format off */
#define FOR_EACH_BLOCKING(X) \
	X(aio_suspend) X(aio_suspend64) X(backtrace_symbols_fd) X(cnd_timedwait) X(cnd_wait) \
	X(copy_file_range) X(cuserid) X(endaliasent) X(endgrent) X(endhostent) X(endnetent) \
	X(endnetgrent) X(endprotoent) X(endpwent) X(endrpcent) X(endservent) X(endsgent) \
	X(endspent) X(error_at_line) X(ether_hostton) X(ether_ntohost) X(fdatasync) X(fgetc) \
	X(fgetc_unlocked) X(fgets) X(__fgets_chk) X(fgets_unlocked) X(__fgets_unlocked_chk) \
	X(fgetwc) X(fgetwc_unlocked) X(fgetws) X(__fgetws_chk) X(fgetws_unlocked) \
	X(__fgetws_unlocked_chk) X(fmtmsg) X(fputwc_unlocked) X(fputws_unlocked) X(fread) \
	X(__fread_chk) X(fread_unlocked) X(__fread_unlocked_chk) X(fscanf) X(fsync) X(fwscanf) \
	X(gai_suspend) X(getaddrinfo_a) X(getaliasbyname) X(getaliasbyname_r) X(getaliasent) \
	X(getaliasent_r) X(getc) X(getc_unlocked) X(getchar) X(getchar_unlocked) X(__getdelim) \
	X(getdelim) X(getgrent) X(getgrent_r) X(getgrgid) X(getgrgid_r) X(getgrnam) X(getgrnam_r) \
	X(getgrouplist) X(gethostbyaddr) X(gethostbyaddr_r) X(gethostbyname) X(gethostbyname2) \
	X(gethostbyname2_r) X(gethostbyname_r) X(gethostent) X(gethostent_r) X(gethostid) \
	X(getifaddrs) X(getline) X(getlogin) X(getlogin_r) X(__getlogin_r_chk) X(getnameinfo) \
	X(getnetbyaddr) X(getnetbyaddr_r) X(getnetbyname) X(getnetbyname_r) X(getnetent) \
	X(getnetent_r) X(getnetgrent) X(getnetgrent_r) X(getpass) X(getprotobyname) \
	X(getprotobyname_r) X(getprotobynumber) X(getprotobynumber_r) X(getprotoent) \
	X(getprotoent_r) X(getpw) X(getpwent) X(getpwent_r) X(getpwnam) X(getpwnam_r) X(getpwuid) \
	X(getpwuid_r) X(getrpcbyname) X(getrpcbyname_r) X(getrpcbynumber) X(getrpcbynumber_r) \
	X(getrpcent) X(getrpcent_r) X(__gets_chk) X(getservbyname) X(getservbyname_r) \
	X(getservbyport) X(getservbyport_r) X(getservent) X(getservent_r) X(getsgent) \
	X(getsgent_r) X(getsgnam) X(getsgnam_r) X(getspent) X(getspent_r) X(getspnam) \
	X(getspnam_r) X(getwc) X(getwc_unlocked) X(getwchar) X(getwchar_unlocked) X(herror) \
	X(if_nameindex) X(innetgr) X(_IO_getc) X(_IO_putc) X(iruserok) X(iruserok_af) \
	X(__isoc23_fscanf) X(__isoc23_fwscanf) X(__isoc23_scanf) X(__isoc23_vfscanf) \
	X(__isoc23_vfwscanf) X(__isoc23_vscanf) X(__isoc23_vwscanf) X(__isoc23_wscanf) \
	X(__isoc99_fscanf) X(__isoc99_fwscanf) X(__isoc99_scanf) X(__isoc99_vfscanf) \
	X(__isoc99_vfwscanf) X(__isoc99_vscanf) X(__isoc99_vwscanf) X(__isoc99_wscanf) X(klogctl) \
	X(lckpwdf) X(mq_receive) X(mq_timedreceive) X(msgrcv) X(msync) X(mtx_lock) \
	X(mtx_timedlock) X(psiginfo) X(psignal) X(pthread_barrier_wait) X(pthread_clockjoin_np) \
	X(pthread_mutex_clocklock) X(pthread_mutex_timedlock) X(pthread_rwlock_clockrdlock) \
	X(pthread_rwlock_clockwrlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_timedwrlock) \
	X(pthread_timedjoin_np) X(putwc_unlocked) X(putwchar) X(putwchar_unlocked) X(rcmd) \
	X(rcmd_af) X(res_nquery) X(res_nquerydomain) X(res_nsearch) X(res_nsend) X(res_query) \
	X(res_querydomain) X(res_search) X(res_send) X(rexec) X(rexec_af) X(ruserok) \
	X(ruserok_af) X(ruserpass) X(scanf) X(sched_yield) X(sem_clockwait) X(setaliasent) \
	X(setgrent) X(sethostent) X(setnetent) X(setnetgrent) X(setprotoent) X(setpwent) \
	X(setrpcent) X(setservent) X(setsgent) X(setspent) X(sigpause) X(sync_file_range) \
	X(syncfs) X(tcdrain) X(thrd_join) X(thrd_sleep) X(thrd_yield) X(__uflow) X(__underflow) \
	X(vfscanf) X(vfwprintf) X(__vfwprintf_chk) X(vfwscanf) X(vscanf) X(vwprintf) \
	X(__vwprintf_chk) X(vwscanf) X(wait3) X(wordexp) X(wscanf) X(__wuflow) X(__wunderflow) \
	X(__xpg_sigpause)
/* clang-format on */

#endif
