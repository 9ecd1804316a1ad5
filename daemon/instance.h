/* SPDX-License-Identifier: MIT */
/* A running daemon is nothing but pinned objects. docs/design.md describes the protocol. */
#ifndef BYSYSCALL_INSTANCE_H
#define BYSYSCALL_INSTANCE_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include "inquiry.h"

#define BPF_FS "/sys/fs/bpf"
#define PIN_DIR BPF_FS "/bysyscall"

/* For the broker. Its parent folder decides who may reach it. */
#define GRANTS_GATE BROKER_FS "/private"
#define GRANTS_DIR GRANTS_GATE "/tables"
#define PIN_FIND_GRANT "find-v" LAYOUT_VERSION
#define PIN_TABLE_FORMAT "table%u-v" LAYOUT_VERSION

/* Pins that every release must be able to find, in order to stop or describe any other. */
#define PIN_RETIRE "retire"
#define PIN_DESCRIPTION "description"
#define PIN_HOLDERS "holders"

enum backend {
	BACKEND_AUTO,
	BACKEND_FENTRY,
	BACKEND_TRACEPOINT,
	BACKEND_LIGHT, /* only in a request: tracepoints, and the light hooks if they will do */
	BACKEND_COUNT
};

extern const char *const backend_names[BACKEND_COUNT];

/* Tells the builds of one version apart. Raise it when the hooks or the pins change. */
#define REVISION 2

/* This exists for a group that is off only because nobody has asked for it. */
#define PUBLIC_OFF_FORMAT PUBLIC_DIR "/%s-off-v" LAYOUT_VERSION

#define EVERY_GROUP ((__u32)-1)

/* What the operator asked for. A start that asks for the same again changes nothing. */
struct request {
	char version[32];
	__u32 groups;
	__u32 slots;
	__u32 backend;
	__u32 gid;	 /* or EVERY_GROUP */
	__u32 root_only; /* because ordinary users may load BPF programs here */
};

/* Pinned, for status and for the next start. Its size is fixed, and new fields go at the end. */
union description {
	struct {
		struct request request;
		__u32 backend; /* the one in use */
		__u32 taxes_syscalls;
		char layout[8];
		char hooks[512]; /* section names, each followed by a space */
		__u32 revision;
		/* Nobody has named the groups, so they are what the back end serves cheaply. */
		__u32 has_default_groups;
		__u32 has_light_hooks;
		__u32 tenants;
		__u32 declined; /* groups that the operator has left out by name */
	};
	char size[1024];
};

struct bysyscall;
struct mark_key;

/* load.c: returns the attached programs, or NULL after a message. */
struct bysyscall *instance_load(union description *description);

/* selftest.c: whether the light hooks see each kind of change that the groups care about. */
bool light_hooks_suffice(const struct bysyscall *programs, unsigned int groups);

/* costs.c: when the hook with this section name runs. */
const char *event_of_hook(const char *hook);

/* start.c: as `bysyscall --calls +GROUP` does, but silent if it succeeds. */
int start_with(unsigned int groups);

/* tenants.c: the containers' tables. Each returns -1 with errno set if it fails. */
int tenants_configure(struct bysyscall *programs, const union description *description);
int tenants_fill(const struct bysyscall *programs, const union description *description);
/* The descriptor of a table, after tenants_fill(). */
int tenants_table(unsigned int number);
void tenants_close(void);

/* pins.c */
int instance_publish(const struct bysyscall *programs, const union description *description);
int instance_open_pin(const char *name);
bool instance_describe(union description *description);
bool instance_is_intact(void);
int instance_withdraw(void);

/* formers.c: the tables that confined clients still map. The first fails with errno alone. */
int formers_find_key(struct mark_key *key);
/* After the daemon has been retired. */
int formers_keep(void);
/* After the next one's hooks have been pinned. */
int formers_adopt(const struct bysyscall *programs);
int formers_remove(void);

/* objects.c */
/* Gives the descriptor of a map of one value. */
int value_create(const char *name, const void *value, size_t size);
/* Reads a map's first value, and closes it. @fd may be an error. */
bool value_read(int fd, void *value);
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
int mounts_prepare_broker(void);
int mounts_remove_broker(void);

/* lock.c: held until exit, at the latest. */
int lock_acquire(void);
void lock_release(void);

/* support.c */
int require_root(const char *subcommand);
int require_kernel_support(void);
bool kernel_supports_paths(void);
int require_paths_support(void);
bool users_can_load_programs(void);

#endif
