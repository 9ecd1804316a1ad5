// SPDX-License-Identifier: MIT OR GPL-2.0
/* The programs that confined clients and their broker run. inquiry.h has the protocol. */
#include "enrolment.bpf.h"
#include "marks.bpf.h"
#include "paths.bpf.h"
#include "preemption.bpf.h"
#include "settings.bpf.h"
#include "slots.bpf.h"
#include "tenants.bpf.h"
#include "verdicts.bpf.h"

static __noinline enum enrol_result enrol_vetted(struct inquiry *inquiry)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct admission admission = { .is_vetted = true, .filter_count = inquiry->filter_count };
	const __u64 known_instance = inquiry->call.instance;
	enum enrol_result result = tenant_get(task, &admission.table);

	inquiry->call.instance = 0;
	if (result != ENROL_OK)
		return result;
	/* First, so that a filter which the checks do not see changes the mark afterwards. */
	marks_describe(task, admission.table, inquiry);
	if (inquiry->filter_count && known_instance != enrolment_instance(admission.table) &&
	    !verdicts_suit_all_threads(inquiry))
		result = ENROL_FILTERED;
	else
		result = enrol_current(&inquiry->call, &admission);
	tenant_put(admission.table);
	return result;
}

static enum enrol_result answer(struct inquiry *inquiry)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	/* Without a hook for the next filter, nothing that we say would stay true. */
	if (enrolment_is_closed() || (inquiry->enrols && !settings.sees_filters)) {
		inquiry->call.instance = 0;
		return enrolment_is_closed() ? ENROL_STOPPED : ENROL_FILTERED;
	}
	if (inquiry->enrols)
		return enrol_vetted(inquiry);
	inquiry->filter_count = seccomp_filter_count(task);
	if (!inquiry->filter_count)
		return ENROL_OK;
	if (inquiry->is_for_all_threads && !verdicts_suit_all_threads(inquiry))
		return ENROL_FILTERED;
	return verdicts_find(inquiry) ? ENROL_OK : ENROL_BUSY;
}

static __always_inline bool read_request(void *request, __u32 size)
{
	const struct pt_regs *regs = registers_of(bpf_get_current_task_btf());

	return syscall_argument(regs, 2) == size &&
	       !bpf_probe_read_user(request, size, (void *)syscall_argument(regs, 1));
}

/* Each read() of exactly one inquiry runs this once. Which map it visits does not matter. */
SEC("iter/bpf_map")
int inquire(struct bpf_iter__bpf_map *iterator)
{
	struct inquiry inquiry;

	if (!read_request(&inquiry, sizeof(inquiry)) || inquiry.magic != INQUIRY_MAGIC)
		return 0;
	inquiry.result = answer(&inquiry);
	bpf_seq_write(iterator->meta->seq, &inquiry, sizeof(inquiry));
	return 0;
}

/* The same, for inode_watch.h. */
SEC("iter/bpf_map")
int watch_inode(struct bpf_iter__bpf_map *iterator)
{
	struct inode_watch watch;
	__u32 table;

	if (!read_request(&watch, sizeof(watch)) || watch.magic != WATCH_MAGIC)
		return 0;
	watch.result = slot_table(bpf_get_current_task_btf(), &table) ? paths_watch(&watch, table)
								      : WATCH_BUSY;
	watch.instance = enrolment_instance(table);
	if (!watch.result && hooks_may_be_skipped())
		watch.result = WATCH_BUSY;
	bpf_seq_write(iterator->meta->seq, &watch, sizeof(watch));
	return 0;
}

/* The command reads this once, after it has handed over the former tables. */
SEC("iter/task")
int take_census(struct bpf_iter__task *iterator)
{
	return marks_take_census(iterator->task);
}

static const struct pid *peer_of(__u32 fd)
{
	const struct file *file = file_at(bpf_get_current_task_btf(), fd);
	const struct socket *socket = BPF_CORE_READ(file, private_data);

	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return NULL;
	return BPF_CORE_READ(socket, sk, sk_peer_pid);
}

/* Says which table the broker may give to a socket's peer: the one in which that has a slot. */
SEC("syscall")
int find_grant(struct grant *grant)
{
	const struct pid *peer = peer_of(grant->socket);
	struct place place = { HOST_TABLE };
	struct pid_ns root;

	if (!peer || enrolment_is_closed() ||
	    (BPF_CORE_READ(peer, level) > daemon_pid_ns.level && !tenant_place_of(peer, &place)))
		return 1;
	grant->table = place.table;
	grant->instance = enrolment_instance(place.table);
	return !slots_include(place.table, pid_ns_at(peer, 0, &root));
}
