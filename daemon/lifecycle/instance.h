/* SPDX-License-Identifier: MIT */
/* A running daemon is nothing but pinned objects. docs/internals.md describes the protocol. */
#ifndef BYSYSCALL_INSTANCE_H
#define BYSYSCALL_INSTANCE_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include "abi/connect.h"

#define BPF_FS "/sys/fs/bpf"
#define PIN_DIR BPF_FS "/bysyscall"

/* For the broker, which enters it as root. Nobody else can enter its parent. */
#define PRIVATE_DIR BROKER_FS "/private"
#define TABLES_DIR PRIVATE_DIR "/tables"
#define STAGED_PIN TABLES_DIR "/staged"
#define PIN_FIND_GRANT "find-v" LAYOUT_VERSION
#define PIN_COUNT_SPARES "spares-v" LAYOUT_VERSION
#define PIN_TABLES "tables-v" LAYOUT_VERSION
#define PIN_TABLE_FORMAT "table%u-v" LAYOUT_VERSION

/* Pins that every release must be able to find, in order to stop or describe any other. */
#define PIN_RETIRE "retire"
#define PIN_DESCRIPTION "description"

#define PIN_OWNERS "owners"

enum backend {
	BACKEND_AUTO,
	BACKEND_FENTRY,
	BACKEND_TRACEPOINT,
	BACKEND_LIGHT, /* only in a request: tracepoints, and the light hooks if they will do */
	BACKEND_COUNT
};

extern const char *const backend_names[BACKEND_COUNT];

#define SYSCALL_HOOK "tp_btf/sys_exit"

/* This exists for a group that is off only because nobody has asked for it. */
#define PUBLIC_OFF_FORMAT PUBLIC_DIR "/%s-off-v" LAYOUT_VERSION

#define EVERY_GROUP ((__u32)-1)

/* Why only root is served. */
enum root_only {
	ROOT_ONLY_NO,
	ROOT_ONLY_SYSCTL, /* ordinary users may load BPF programs here */
	ROOT_ONLY_HIDEPID,
	ROOT_ONLY_OLD_KERNEL,
};

/* What the operator asked for. A start that asks for the same again changes nothing. */
struct request {
	char version[32];
	__u32 groups;
	__u32 slots;
	__u32 backend;
	__u32 gid;	 /* or EVERY_GROUP */
	__u32 root_only; /* an enum root_only */
};

/* Pinned, for status and for the next start. Every release agrees on its size, and up to hooks. */
union description {
	struct {
		struct request request;
		__u32 backend; /* the one in use */
		__u32 taxes_syscalls;
		char layout[8];
		char hooks[768]; /* section names, each followed by a space */
		/* The rest belongs to the layout. */
		__u32 has_default_groups;
		__u32 optional; /* groups that nobody has named, and that go if they are costly */
		__u32 has_light_hooks;
		__u32 tenants;
		__u32 declined;	  /* groups that the operator has left out by name */
		__u64 pin_device; /* of BPF_FS */
		__u32 lent; /* groups that are there only for enabled units, or for a measurement */
	};
	char size[1024];
};

struct bysyscall;

/* load.c: returns the attached programs, or NULL after a message. */
struct bysyscall *instance_load(union description *description);

/* selftest.c: whether tracepoints see filters, and each change of ids that the groups need. */
bool tracepoints_suffice(const struct bysyscall *programs, unsigned int groups);

/* hooks.c: these take a hook's section name. */
bool hook_is_needed(const char *section, const union description *description);
const char *hook_event(const char *section);
/* The back end that runs, as users know it. */
const char *backend_name(const union description *description);

/* start.c. As `bysyscall --calls +GROUP` does, but silent if it succeeds. */
int start_with(unsigned int groups);
/* Leaves a running daemon with its own groups, those that enabled units need, and @borrowed. */
int start_lending(unsigned int borrowed);
/* The groups that these I/O modes need. */
unsigned int groups_for(unsigned int modes);

/* borrow.c: all but the first need root. */
/* Whether the daemon lacks the group only because nobody has asked for it. */
bool group_is_on_offer(unsigned int group);
/* Gives it those that the enabled units need. What was lent stays while any process uses it. */
int groups_update(void);
/* The daemon has these, if it offers them, until the next call, the return or the command's death.
 */
int groups_borrow(unsigned int groups);
unsigned int groups_borrowed(void);
void groups_return(void);

/* price.c: what the hooks that only this group needs take from the whole machine, in CPUs. */
void price_start(unsigned int group);
double price_finish(void);

/* tables.c */
int table_create(__u32 slots);
__u32 tables_default_slots(void);
/* That of the tables that have been kept, or a new one. */
int tables_find_key(__u64 key[2]);
/* Puts those that may be kept in the map of tables, with one for the host. Fails with a message. */
int tables_install(int tables, const struct request *request, const __u64 key[2]);
int tables_open_host(void);
/* Makes spares, or removes one and returns 1. @folder is TABLES_DIR, by whichever path. */
int tables_keep_spares(const char *folder);
/* Once a daemon has been retired, removes all that no client maps. */
int tables_prune(void);

/* pins.c */
int instance_publish(const struct bysyscall *programs, union description *description);
int instance_open_pin(const char *name);
bool instance_describe(union description *description);
bool instance_takes_clients(const union description *running);
bool instance_is_intact(void);
int instance_withdraw(void);

/* objects.c */
/* Gives the descriptor of a map of one value. */
int value_create(const char *name, const void *value, size_t size);
/* Reads a map's first value, and closes it. @fd may be an error. */
bool value_read(int fd, void *value);
int open_pin_in(const char *folder, const char *name);
/* Returns what the program does, or -1. */
int run_program_on(int fd, void *context, size_t size);
/* Fails unless the program returns zero. */
int run_program(int fd);
/* For one that writes nothing. */
int run_iterator(int link);
size_t count_matches(const char *pattern);
/* Returns -1 after a message if @dispose fails. */
int for_each_match(const char *pattern, int (*dispose)(const char *path));

/* mounts.c */
bool is_bpffs(const char *path);
int mounts_prepare(void);
void mounts_undo(void);
int mounts_remove(void);
/* Runs @work in a child, with whatever covers that device on BPF_FS taken away. */
int mounts_uncover(__u64 device, int (*work)(void));
int mounts_prepare_broker(void);
int mounts_remove_broker(void);

/* lock.c: held until exit, at the latest. */
int lock_acquire(void);
void lock_release(void);

/* access.c */
enum root_only why_root_only(__u32 gid);
const char *root_only_text(enum root_only why);

#endif
