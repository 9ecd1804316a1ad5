/* SPDX-License-Identifier: MIT */
/*
 * Promises added since the layout was released. A daemon makes one by changing a field of the
 * request that older daemons return unchanged.
 */
#ifndef BYSYSCALL_REVISIONS_H
#define BYSYSCALL_REVISIONS_H

/* In a reply's watch.is_wanted: no fanotify listener can deny a read while the watch is valid. */
#define WATCH_HEEDS_FANOTIFY 2

#endif
