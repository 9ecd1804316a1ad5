// SPDX-License-Identifier: MIT
/*
 * The values that release 0.1.0 was compiled with. Programs of different releases meet on one
 * machine, so if this file stops compiling, undo the change or give it a new LAYOUT_VERSION. A
 * name may change here, but not a number or a string.
 */
#include <bysyscall/batch.h>
#include <bysyscall/hook.h>
#include <stddef.h>

#include "control.h"
#include "inject/follow.h"
#include "instance.h"
#include "layout.h"
#include "revisions.h"

#define VALUE(name, value) _Static_assert((name) == (value), #name " was released as " #value)
#define TEXT(name, text) \
	_Static_assert(!__builtin_strcmp(name, text), #name " was released as " text)
#define SIZE(type, size) VALUE(sizeof(type), size)
#define FIELD(type, field, offset, size)      \
	VALUE(offsetof(type, field), offset); \
	VALUE(sizeof(((type *)0)->field), size)

/* bpf/layout.h: what a library reads from a daemon of any release. */
TEXT(LAYOUT_VERSION, "1");
TEXT(PUBLIC_DIR, "/run/bysyscall");
TEXT(PUBLIC_ENROL, "/run/bysyscall/enrol-v1");
TEXT(PUBLIC_FILTERED, "/run/bysyscall/filtered-v1");
TEXT(PUBLIC_TABLE, "/run/bysyscall/table-v1");

VALUE(GROUP_PID, 1);
VALUE(GROUP_CREDS, 2);
VALUE(GROUP_CPUTIME, 4);
VALUE(GROUP_FILES, 8);

VALUE(sizeof(stored_id), 4);
VALUE(ID_UNKNOWN, 0);
VALUE(ID_STORE(7), 8);
VALUE(ID_STORE(-1), 0);
VALUE(ID_LOAD(8), 7);
VALUE(ID_REAL, 0);
VALUE(ID_EFFECTIVE, 1);
VALUE(ID_SAVED, 2);
VALUE(ID_ROLES, 3);

SIZE(struct id_set, 16);
FIELD(struct id_set, ids, 0, 12);
FIELD(struct id_set, all_known, 12, 4);

SIZE(struct slot, 64);
FIELD(struct slot, generation, 0, 8);
FIELD(struct slot, pid, 8, 4);
FIELD(struct slot, tid, 12, 4);
FIELD(struct slot, ppid, 16, 4);
FIELD(struct slot, filtered, 20, 4);
FIELD(struct slot, uid, 24, 16);
FIELD(struct slot, gid, 40, 16);
FIELD(struct slot, interruptions, 56, 4);
FIELD(struct slot, descriptor_table, 60, 4);

SIZE(struct activity, 8);
FIELD(struct activity, events, 0, 4);
FIELD(struct activity, child_waiters, 4, 4);

SIZE(union chunk, 65536);
FIELD(union chunk, cells, 0, 65536);
FIELD(union chunk, slots, 0, 65536);
FIELD(union chunk, activities, 0, 65536);
FIELD(union chunk, counters, 0, 65536);

VALUE(CHUNK_SIZE, 65536);
VALUE(CHUNK_SLOTS, 1024);
VALUE(CHUNK_COUNTERS, 16384);
VALUE(CHUNK_CELLS, 8192);
VALUE(CHUNK_ACTIVITIES, 8192);
VALUE(CHUNK_EXITS, 0);
VALUE(CHUNK_ACTIVITY, 1);
VALUE(CHUNK_DESCRIPTORS, 2);
VALUE(CHUNK_FIRST_SLOTS, 3);
VALUE(MAX_SLOTS, 262144);
VALUE(MAX_CHUNKS, 259);

VALUE(ENROL_OK, 0);
VALUE(ENROL_STOPPED, 1);
VALUE(ENROL_FULL, 2);
VALUE(ENROL_SHARED_TLS, 3);
VALUE(ENROL_FILTERED, 4);
VALUE(ENROL_BUSY, 5);

VALUE(CELL_WATCH_GENERATION, 0);
VALUE(WATCHABLE_DESCRIPTORS, 4096);

SIZE(struct watch, 32);
FIELD(struct watch, is_wanted, 0, 4);
FIELD(struct watch, fd, 4, 4);
FIELD(struct watch, cell, 8, 4);
FIELD(struct watch, table, 12, 4);
FIELD(struct watch, fingerprint, 16, 8);
FIELD(struct watch, watch_generation, 24, 8);

SIZE(struct enrolment, 96);
FIELD(struct enrolment, thread_pointer, 0, 8);
FIELD(struct enrolment, allow_seccomp, 8, 2);
FIELD(struct enrolment, is_tls_owner, 10, 2);
FIELD(struct enrolment, groups, 12, 4);
FIELD(struct enrolment, instance, 16, 8);
FIELD(struct enrolment, generation, 24, 8);
FIELD(struct enrolment, slot, 32, 4);
FIELD(struct enrolment, parent_counter, 36, 4);
FIELD(struct enrolment, parent_exits, 40, 4);
FIELD(struct enrolment, own_activity, 44, 4);
FIELD(struct enrolment, found_a_wait, 48, 4);
FIELD(struct enrolment, pid, 52, 4);
FIELD(struct enrolment, tid, 56, 4);
FIELD(struct enrolment, watch, 64, 32);

/* What start, status and stop read from a daemon of any release. */
TEXT(PIN_DIR, "/sys/fs/bpf/bysyscall");
TEXT(PIN_RETIRE, "retire");
TEXT(PIN_DESCRIPTION, "description");
TEXT(PIN_HOLDERS, "holders");

VALUE(BACKEND_AUTO, 0);
VALUE(BACKEND_FENTRY, 1);
VALUE(BACKEND_TRACEPOINT, 2);
VALUE(EVERY_GROUP, 0xffffffff);

SIZE(struct request, 52);
FIELD(struct request, version, 0, 32);
FIELD(struct request, groups, 32, 4);
FIELD(struct request, slots, 36, 4);
FIELD(struct request, backend, 40, 4);
FIELD(struct request, gid, 44, 4);
FIELD(struct request, root_only, 48, 4);

SIZE(union description, 1024);
FIELD(union description, request, 0, 52);
FIELD(union description, backend, 52, 4);
FIELD(union description, taxes_syscalls, 56, 4);
FIELD(union description, layout, 60, 8);
FIELD(union description, hooks, 68, 512);

SIZE(struct holder, 8);
FIELD(struct holder, tgid, 0, 4);
FIELD(struct holder, visible_pid, 4, 4);

/* What a program under --raw hands to the runtime of a later release, when it execs. */
VALUE(AT_PLAN, 0xb75ca11);

SIZE(struct plan, 8304);
FIELD(struct plan, entry, 0, 8);
FIELD(struct plan, stack, 8, 8);
FIELD(struct plan, signal_mask, 16, 8);
FIELD(struct plan, tracer, 24, 8);
FIELD(struct plan, root_device, 32, 8);
FIELD(struct plan, root_inode, 40, 8);
FIELD(struct plan, answers, 48, 1);
FIELD(struct plan, strict, 49, 1);
FIELD(struct plan, stats, 50, 1);
FIELD(struct plan, is_first, 51, 1);
FIELD(struct plan, runtime, 112, 4096);
FIELD(struct plan, hook, 4208, 4096);

/* What is compiled into users' hooks and programs. */
VALUE(BYSYSCALL_NUMBERS, 1024);
VALUE(BYSYSCALL_EVERY, -1);
VALUE(BYSYSCALL_PASS, 0);
VALUE(BYSYSCALL_ANSWER, 1);

SIZE(struct bysyscall_call, 64);
FIELD(struct bysyscall_call, number, 0, 8);
FIELD(struct bysyscall_call, args, 8, 48);
FIELD(struct bysyscall_call, result, 56, 8);

SIZE(struct bysyscall_result, 24);
FIELD(struct bysyscall_result, fd, 0, 4);
FIELD(struct bysyscall_result, length, 8, 8);
FIELD(struct bysyscall_result, result, 16, 8);

/* Added since. The released daemon leaves the 1 of the request in its place. */
VALUE(WATCH_HEEDS_FANOTIFY, 2);
