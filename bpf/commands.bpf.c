// SPDX-License-Identifier: MIT OR GPL-2.0
/* Every program that user space runs: the command, the broker, and clients that connect. */
#include "calls/paths.bpf.h"
#include "seccomp/filter_eval.bpf.h"
#include "seccomp/filters.bpf.h"
#include "table/tenants.bpf.h"
#include "thread/preemption.bpf.h"
#include "thread/shared_tls.bpf.h"

/* Enough for systemd to start a broker. Once one has been late, the next clients hardly wait. */
#define BROKER_TIMEOUT_MS 600
#define HUNG_TIMEOUT_MS 1
#define NEARBY_STACK 4096

/* The processes that have read the query, and so may be served. */
static __u64 permits[16384];
static __u64 broker_seen_time;
static __u32 broker_is_hung;

/* The command runs this once the hooks are attached, then recount, and then open_tables. */
SEC("syscall")
int adopt(void *unused)
{
	return tenants_adopt();
}

/* Finds what has happened while no hook looked. */
SEC("iter/task")
int recount(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;

	if (!task || !task->mm || (task->flags & PF_EXITING) || is_kernel_worker(task))
		return 0;
	tls_recount(task);
	if (asks_for_filter(task))
		filter_assume_worst(task);
	filter_recount(task, STEPS_IN_A_SYSCALL);
	return 0;
}

SEC("syscall")
int open_tables(void *unused)
{
	return tenants_open();
}

/* The command runs this before it detaches the hooks. */
SEC("syscall")
int retire(void *unused)
{
	return tables_retire();
}

SEC("syscall")
int count_spares(struct spare_count *spares)
{
	return !header_of(HOST_TABLE) ?: tenants_count_spares(spares);
}

SEC("syscall")
int read_thread_flags(void *unused)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	return (int)task->thread_info.flags;
}

static __always_inline bool read_request(void *request, __u32 size)
{
	const struct pt_regs *regs = registers_of(bpf_get_current_task_btf());

	return syscall_argument(regs, 2) == size &&
	       !bpf_probe_read_user(request, size, (void *)syscall_argument(regs, 1));
}

/* An id is reused, and so is an address, but hardly both at once. New ids or groups void it. */
static __u64 *permit_of(const struct pid *process, const struct cred *cred, __u64 *permit)
{
	struct pid_ns root;
	const __u64 id = pid_ns_at(process, 0, &root);
	const __u64 user =
		(__u64)BPF_CORE_READ(cred, euid.val) << 32 | BPF_CORE_READ(cred, egid.val);

	*permit = keyed_hash(address_of(process) ^ id << 40,
			     user ^ (__u64)BPF_CORE_READ(cred, group_info));
	return element(permits, id);
}

static __u32 broker_timeout(bool has_waited)
{
	const __u64 silence = bpf_ktime_get_ns() - READ_ONCE(broker_seen_time);

	if (has_waited && silence > BROKER_TIMEOUT_MS * 1000000ULL)
		WRITE_ONCE(broker_is_hung, true);
	if (READ_ONCE(broker_is_hung))
		return has_waited ? 0 : HUNG_TIMEOUT_MS;
	return BROKER_TIMEOUT_MS;
}

static __always_inline enum enrol_result answer(struct connect_query *query)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = registers_of(task);
	__u64 permit, *held;

	if (!header_of(HOST_TABLE) || !process_id(task, &daemon_pid_ns))
		return ENROL_STOPPED;
	/*
	 * The buffer is on the library's stack. An emulator makes the call from a stack of its own,
	 * and then our view of the program's threads, forks and filters need not be the program's.
	 */
	if (syscall_argument(regs, 1) + NEARBY_STACK - regs->sp > 2 * NEARBY_STACK)
		return ENROL_EMULATED;
	query->has_filter = has_seccomp_filter(task);
	query->refused = refusals_of_task(task, query->wanted, STEPS_IN_A_SYSCALL);
	query->is_tenant = task->thread_pid->level > daemon_pid_ns.level;
	query->fork_group = fork_group_of(task);
	/* Address space that has a limit is the program's. */
	query->slots = query->is_tenant || ~task->signal->rlim[RLIMIT_AS].rlim_cur
			       ? TENANT_SLOTS
			       : table_capacity(HOST_TABLE);
	query->bequest = task->signal->rlim[RLIMIT_LOCKS].rlim_cur;
	query->timeout_ms = broker_timeout(query->has_waited);
	held = permit_of(task->signal->pids[PIDTYPE_TGID], task->cred, &permit);
	WRITE_ONCE(*held, permit);
	return ENROL_OK;
}

/* Each read() of exactly one query runs this once. Which map it visits does not matter. */
SEC("iter/bpf_map")
int answer_query(struct bpf_iter__bpf_map *iterator)
{
	struct connect_query query;

	if (!read_request(&query, sizeof(query)) || query.magic != QUERY_MAGIC)
		return 0;
	query.result = answer(&query);
	bpf_seq_write(iterator->meta->seq, &query, sizeof(query));
	return 0;
}

/* The same, for inode_watch.h. */
SEC("iter/bpf_map")
int watch_inode(struct bpf_iter__bpf_map *iterator)
{
	const struct holder *holder = holder_of(bpf_get_current_task_btf());
	struct inode_watch watch;

	if (!read_request(&watch, sizeof(watch)) || watch.magic != WATCH_MAGIC)
		return 0;
	watch.result = holder ? paths_watch(&watch, holder->table) : WATCH_BUSY;
	if (!watch.result && hooks_may_be_skipped())
		watch.result = WATCH_BUSY;
	bpf_seq_write(iterator->meta->seq, &watch, sizeof(watch));
	return 0;
}

static const struct sock *socket_at(__u32 fd)
{
	const struct file *file = file_at(bpf_get_current_task_btf(), fd);
	const struct socket *socket = BPF_CORE_READ(file, private_data);

	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return NULL;
	return BPF_CORE_READ(socket, sk);
}

/* Says which table the broker may give to a socket's peer. */
SEC("syscall")
int find_grant(struct grant *grant)
{
	const struct sock *socket = socket_at(grant->socket);
	const struct pid *peer = BPF_CORE_READ(socket, sk_peer_pid);
	__u64 permit;
	const __u64 *held = permit_of(peer, BPF_CORE_READ(socket, sk_peer_cred), &permit);

	WRITE_ONCE(broker_seen_time, bpf_ktime_get_ns());
	WRITE_ONCE(broker_is_hung, false);
	if (!peer || READ_ONCE(*held) != permit || !header_of(HOST_TABLE))
		return ENROL_STOPPED;
	grant->table = HOST_TABLE;
	return BPF_CORE_READ(peer, level) > daemon_pid_ns.level ? tenant_grant(peer, grant)
								: ENROL_OK;
}
