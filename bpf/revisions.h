/* SPDX-License-Identifier: MIT */
/* What a daemon can promise within one layout, in words that older ones leave as they came. */
#ifndef BYSYSCALL_REVISIONS_H
#define BYSYSCALL_REVISIONS_H

/* In a reply's watch.is_wanted: no fanotify listener can deny a read while the watch stands. */
#define WATCH_HEEDS_FANOTIFY 2

#endif
