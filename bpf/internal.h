/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the BPF sources offer each other. They are linked into one object. */
#ifndef BYSYSCALL_INTERNAL_H
#define BYSYSCALL_INTERNAL_H

#include "kernel.h"

#include "control.h"
#include "layout.h"
#include "revisions.h"

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (READ_ONCE(x) = (value))

/* A full barrier that yields the new value. Only atomics whose result is used are ordered. */
#define ordered_add(word, amount)                                            \
	({                                                                   \
		typeof(*(word)) before = __sync_fetch_and_add(word, amount); \
		barrier_var(before);                                         \
		before + (amount);                                           \
	})
#define ordered_increment(word) ordered_add(word, 1)

/* A pid namespace, and its depth. */
struct viewpoint {
	const struct pid_namespace *ns;
	__u32 level;
};

/* instance.bpf.c */
extern const volatile struct settings settings;

/* In both syscall tables, so that most callers need not ask which one the task used. */
static __always_inline __u32 classes_of(const struct pt_regs *regs)
{
	return settings.syscall_classes[syscall_number(regs) % SYSCALL_CLASSES];
}

static __always_inline __u32 own_class(const struct task_struct *task, __u32 classes)
{
	return in_compat_syscall(task) ? classes >> SYSCALL_COMPAT_SHIFT : classes;
}

/* indexes.bpf.c */
__hidden bool index_take(__u32 *index);
__hidden int index_return(__u32 index);
__hidden __u32 index_limit(void);

/* slots.bpf.c */
__hidden __u32 *exit_counter(__u32 tgid);
__hidden struct activity *activity_of(__u32 tgid);
__hidden __u64 *descriptor_cell(__u32 index);
__hidden struct slot *slot_of(const struct task_struct *task);
__hidden struct slot *slot_claim(const struct task_struct *task, __u32 visible_pid, __u32 *index);
__hidden int slot_release(const struct task_struct *task);
__hidden int slots_revoke_all(void);
__hidden int slots_mark_filtered(__u32 tgid);

static __always_inline void slot_revoke(struct slot *slot)
{
	if (slot)
		ordered_increment(&slot->generation);
}

/* Only on the owner's CPU, so it needs no atomic. */
static __always_inline void slot_interrupt(struct slot *slot)
{
	if (slot)
		slot->interruptions++;
}

/* The flag comes first, so that a client that sees the revocation also sees its cause. */
static __always_inline void slot_mark_filtered(struct slot *slot)
{
	WRITE_ONCE(slot->filtered, 1);
	slot_revoke(slot);
}

/* identity.bpf.c */
__hidden int viewpoint_of(const struct task_struct *task, struct viewpoint *from);
__hidden __u32 process_id(const struct task_struct *task, const struct viewpoint *from);
__hidden __u32 thread_id(const struct task_struct *task, const struct viewpoint *from);
__hidden int fill_ppid(struct slot *slot, const struct task_struct *task,
		       const struct task_struct *parent, const struct viewpoint *own);
__hidden int fill_creds(struct slot *slot, const struct task_struct *task);

/* sharing.bpf.c */
__hidden int tls_doubt_existing_tasks(void);
__hidden bool tls_is_private(const struct task_struct *task, __u64 thread_pointer);
__hidden int tls_return(const struct task_struct *task);

/* tenants.bpf.c */
__hidden enum enrol_result tenant_settle(const struct task_struct *task, __u64 thread_pointer);
__hidden int tenant_evict(const struct task_struct *newborn, __u64 thread_pointer);
__hidden int tenant_leave(const struct task_struct *task);

/* departure.bpf.c */
__hidden int count_exit(const struct task_struct *task);
__hidden int forget_task(const struct task_struct *task);

/* descriptors.bpf.c */
#define EVERY_DESCRIPTOR (~0ULL)
__hidden int descriptors_watch(struct slot *slot, const struct task_struct *task,
			       struct enrolment *call);
__hidden int descriptors_check(__u64 fd);
__hidden int descriptors_check_flags(__u64 command, __u64 flags);
__hidden int descriptors_doubt_all(void);
__hidden int descriptors_bar_thread(void);
__hidden bool blocks_faults(const struct task_struct *task);

/* fanotify.bpf.c */
__hidden bool fanotify_may_deny(const struct file *file);
__hidden int fanotify_marks_changed(void);

/* activity.bpf.c */
__hidden int activity_watch(__u32 tgid, int change);
__hidden int reaper_leave(const struct task_struct *task);

/* stalls.bpf.c */
__hidden int watch_for_stalls(bool preempted, const struct task_struct *prev,
			      const struct task_struct *next);
__hidden bool hooks_may_be_skipped(void);

#endif
