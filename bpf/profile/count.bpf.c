// SPDX-License-Identifier: MIT OR GPL-2.0
/* Counts and times the syscalls of the tasks that are followed. */
#include "abi/sample_life.h"
#include "calls/identity.bpf.h"
#include "obstacles.h"
#include "places.h"

#define MOST_SITES 65536
#define DEEPEST_TREE 32
#define FIRST_SAMPLES 4
#define SAMPLE_PERIOD 251
#define NOT_IN_SYSCALL (-1U)
#define SMALL_TRANSFER 16384
#define SMALL_RANDOM 256
#define MOST_PATHS 8192
#define ENOENT 2
#define EAGAIN 11
#define MSG_MORE 0x8000

/* A wait for events that returns fewer than this leaves nothing to batch. */
#define BUSY_TURN 4

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u8 families[PROFILED_NUMBERS] = {};
const volatile __u32 execve_number = 0;

/* What visit_task() is to do (an enum visit), and to which process and its descendants. */
__u32 visit, wanted_pid;
__u64 tasks_found, lost_calls, lost_tasks;
struct usage usages[MOST_TARGETS];

/* Since when calls have been counted without a break, or zero during one. */
__u64 window_start;

/* What profiling adds to a call, and so at most to the gap between two. */
__u64 overhead;

struct followed {
	__u64 image, runtime_at_start;
	__u64 since, spent; /* on the CPU in this syscall: since when, and before that */
	__u64 last_return, last_time_call, last_peer;
	__u64 address, sorting_time;
	__u64 window, last_event, watched;
	struct origin origin;
	__u32 target, number, kind, obstacles, last_written;
	bool awaits_exec, is_close, has_slept, is_in_busy_turn, is_local;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct followed);
} tasks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, PROFILED_NUMBERS);
	__type(key, __u32);
	__type(value, struct totals);
} calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_SITES);
	__type(key, struct site_key);
	__type(value, struct totals);
} sites SEC(".maps");

/* For a survey: the target of each process. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 18);
	__type(key, __u32);
	__type(value, __u32);
} members SEC(".maps");

/* How often a thread has asked about a path, by a hash of the two. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MOST_PATHS);
	__type(key, __u64);
	__type(value, struct asked_path);
} lookups SEC(".maps");

static struct followed *state_of(struct task_struct *task)
{
	return bpf_task_storage_get(&tasks, task, NULL, 0);
}

static struct followed *follow(struct task_struct *task, __u32 target, __u64 image,
			       struct origin origin, bool awaits_exec)
{
	struct followed *state =
		bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (state)
		*state = (struct followed){ .target = target,
					    .image = image,
					    .runtime_at_start = task->se.sum_exec_runtime,
					    .origin = origin,
					    .number = NOT_IN_SYSCALL,
					    .awaits_exec = awaits_exec };
	else
		__sync_fetch_and_add(&lost_tasks, 1);
	return state;
}

static void finish(struct task_struct *task)
{
	struct followed *state = state_of(task);
	struct usage *usage;

	if (!state)
		return;
	usage = &usages[state->target % MOST_TARGETS];
	__sync_fetch_and_add(&usage->total, task->se.sum_exec_runtime - state->runtime_at_start -
						    state->sorting_time);
	__sync_fetch_and_add(&usage->watched, state->watched - state->sorting_time);
	bpf_task_storage_delete(&tasks, task);
}

/* The task has been on the CPU since its last event. */
static void note_event(struct followed *state, __u64 now)
{
	const __u64 start = window_start;

	if (start && now > start)
		state->watched += now - (state->last_event > start ? state->last_event : start);
	state->last_event = now;
}

static bool descends_from_wanted(const struct task_struct *task, const struct pid_ns *ours)
{
	const struct task_struct *ancestor = task;

	for (int depth = 0; depth < DEEPEST_TREE; depth++, ancestor = ancestor->real_parent)
		/* The profiler follows itself only to calibrate. */
		if (process_id(ancestor, ours) == wanted_pid)
			return !depth || task->tgid != bpf_get_current_task_btf()->tgid;
	return false;
}

SEC("iter/task")
int visit_task(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;
	const __u32 *target = NULL;
	struct origin origin;
	struct pid_ns ours;

	if (!task)
		return 0;
	if (visit == VISIT_FINISH) {
		finish(task);
		return 0;
	}
	if (visit == VISIT_COUNT) {
		tasks_found += state_of(task) && !(task->flags & PF_EXITING);
		return 0;
	}
	obstacles_note_our_root();
	connections_note_our_pid_ns();
	pid_ns_of(bpf_get_current_task_btf(), &ours);
	if (visit == VISIT_FOLLOW_LISTED) {
		const __u32 pid = process_id(task, &ours);

		target = bpf_map_lookup_elem(&members, &pid);
		if (!target)
			return 0;
	} else if (!descends_from_wanted(task, &ours)) {
		return 0;
	}
	origin_guess(task, &origin);
	tasks_found += !!follow(task, target ? *target : 0, task->tgid, origin,
				visit == VISIT_FOLLOW_FROM_EXEC);
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child)
{
	const struct followed *parent = state_of(bpf_get_current_task_btf());

	if (parent)
		follow(child, parent->target, parent->image, parent->origin, false);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_new_image, struct task_struct *task)
{
	struct followed *state = state_of(task);

	if (!state)
		return 0;
	state->image = bpf_ktime_get_ns();
	origin_at_exec(task, &state->origin);
	if (state->awaits_exec) {
		state->awaits_exec = false;
		state->number = execve_number;
		state->window = window_start;
		state->since = state->image;
		state->spent = 0;
	}
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_end, struct task_struct *task)
{
	finish(task);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_cpu_change, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	struct followed *leaving = state_of(prev), *arriving = state_of(next);

	if (leaving) {
		note_event(leaving, bpf_ktime_get_ns());
		leaving->spent += leaving->last_event - leaving->since;
		leaving->last_time_call = 0;
		leaving->has_slept |= !preempted;
		leaving->last_peer = 0;
	}
	if (arriving)
		arriving->since = arriving->last_event = bpf_ktime_get_ns();
	return 0;
}

static enum kind time_kind(struct followed *state, enum kind kind, bool is_of_thread)
{
	bool sample_holds = state->since - state->last_time_call <
			    (is_of_thread ? THREAD_SAMPLE_LIFE : PROCESS_SAMPLE_LIFE);

	state->last_time_call = state->since;
	return sample_holds ? kind : KIND_OTHER;
}

static enum kind clock_kind(struct followed *state, int clock)
{
	const int process_clock = 2, thread_clock = 3;

	if (clock == thread_clock || (clock < 0 && (clock & 7) == 6))
		return time_kind(state, KIND_THREAD_CLOCK, true);
	if (clock == process_clock || (clock < 0 && (clock & 7) == 2))
		return time_kind(state, KIND_PROCESS_TIME, false);
	return KIND_OTHER;
}

/* The argument of times() is a pointer, and so neither of these. */
static enum kind usage_kind(struct followed *state, int who)
{
	const int children = -1, thread = 1;

	return who == children ? KIND_OTHER : time_kind(state, KIND_PROCESS_TIME, who == thread);
}

/* A peer is identified by the descriptor and its address's start: the port, and all of IPv4. */
static enum kind datagram_write_kind(struct followed *state, enum family family,
				     const struct pt_regs *regs)
{
	__u64 name = family == FAMILY_SEND_TO ? syscall_argument(regs, 4) : 0, peer = 0;
	__u64 last_peer = state->last_peer;

	if (family == FAMILY_SEND_MESSAGE)
		bpf_probe_read_user(&name, sizeof(name), (const void *)syscall_argument(regs, 1));
	if (name)
		bpf_probe_read_user(&peer, sizeof(peer), (const void *)name);
	state->last_peer = peer + syscall_argument(regs, 0) + 1;
	return state->last_peer == last_peer ? KIND_DATAGRAM_REPEAT : KIND_DATAGRAM_WRITE;
}

/* Such a header already waits for its body. */
static bool promises_more(enum family family, const struct pt_regs *regs)
{
	__u64 third = syscall_argument(regs, 2), fourth = syscall_argument(regs, 3);

	barrier_var(third);
	barrier_var(fourth);
	return (family == FAMILY_SEND_TO && (fourth & MSG_MORE)) ||
	       (family == FAMILY_SEND_MESSAGE && (third & MSG_MORE));
}

static enum kind socket_kind(struct followed *state, const struct task_struct *task,
			     const struct file *file, enum family family,
			     const struct pt_regs *regs)
{
	const struct socket *socket = BPF_CORE_READ(file, private_data);
	bool is_write = family >= FAMILY_WRITE && family <= FAMILY_SEND_MESSAGE;
	bool follows_write = state->last_written == (__u32)syscall_argument(regs, 0) + 1;

	state->last_written =
		is_write && !promises_more(family, regs) ? syscall_argument(regs, 0) + 1 : 0;
	state->obstacles = connections_note_user(file, task);
	if (BPF_CORE_READ(socket, sk, __sk_common.skc_family) == AF_UNIX) {
		state->is_local =
			family != FAMILY_SOCKET_OPTION &&
			connections_count_unix(file, state->target, family == FAMILY_READ);
		return KIND_OTHER;
	}
	if (BPF_CORE_READ(socket, type) != SOCK_STREAM)
		return family == FAMILY_READ ? KIND_DATAGRAM_READ
		       : is_write	     ? datagram_write_kind(state, family, regs)
					     : KIND_OTHER;
	if (family == FAMILY_SOCKET_OPTION)
		return syscall_argument(regs, 1) == IPPROTO_TCP &&
				       syscall_argument(regs, 2) == TCP_CORK
			       ? KIND_CORK
			       : KIND_OTHER;
	state->is_local = connections_count(file, state->target);
	if (family == FAMILY_SENDFILE)
		return follows_write ? KIND_BODY : KIND_OTHER;
	if (!state->is_in_busy_turn || !(BPF_CORE_READ(file, f_flags) & O_NONBLOCK))
		return KIND_OTHER;
	return family == FAMILY_READ ? KIND_STREAM_READ : KIND_STREAM_WRITE;
}

#define STARTS_WITH(text, prefix) (!bpf_strncmp(text, sizeof(prefix) - 1, prefix))

static enum kind lookup_kind(const struct followed *state, const struct task_struct *task,
			     __u64 path, enum kind kind)
{
	struct asked_path first = { .count = 1,
				    .is_open = kind == KIND_FAILED_OPEN,
				    .target = state->target },
			  *asked;
	union path_name *name = &first.name;
	__u64 key = (__u64)task->pid << 32 | state->number;

	bpf_probe_read_user_str(name, sizeof(*name), (const void *)path);
	if (*name->text != '/' || STARTS_WITH(name->text, "/proc/") ||
	    STARTS_WITH(name->text, "/sys/") || STARTS_WITH(name->text, "/dev/"))
		return KIND_OTHER;
	for (int i = 0; i < PATH_WORDS; i++)
		key = mix(key + name->words[i]);
	asked = bpf_map_lookup_elem(&lookups, &key);
	if (!asked)
		bpf_map_update_elem(&lookups, &key, &first, BPF_NOEXIST);
	if (!asked || ++asked->count <= COLD_LOOKUPS / lenience)
		return KIND_OTHER;
	return kind == KIND_LOOKUP && STARTS_WITH(name->text, "/etc/localtime") ? KIND_ZONE : kind;
}

static enum kind kind_of(struct followed *state, const struct task_struct *task,
			 const struct pt_regs *regs)
{
	enum family family = families[state->number % PROFILED_NUMBERS];
	const struct file *file;
	__u32 type;

	if (family == FAMILY_CLOSE)
		reads_forget(task, syscall_argument(regs, 0));
	if (family == FAMILY_OTHER || family == FAMILY_CLOSE || family == FAMILY_WAIT)
		return KIND_OTHER;
	if (family == FAMILY_IDENTITY)
		return KIND_IDENTITY;
	if (family == FAMILY_CLOCK)
		return clock_kind(state, syscall_argument(regs, 0));
	if (family == FAMILY_USAGE)
		return usage_kind(state, syscall_argument(regs, 0));

	if (family == FAMILY_RANDOM)
		return syscall_argument(regs, 1) <= SMALL_RANDOM ? KIND_RANDOM : KIND_OTHER;
	if (family >= FAMILY_LOOKUP) {
		__u64 first = syscall_argument(regs, 0), second = syscall_argument(regs, 1);

		/* Or the compiler picks a field by arithmetic, which the verifier forbids. */
		barrier_var(first);
		barrier_var(second);
		return lookup_kind(state, task, family == FAMILY_LOOKUP ? first : second,
				   family == FAMILY_OPEN_AT ? KIND_FAILED_OPEN : KIND_LOOKUP);
	}

	file = file_at(task, syscall_argument(regs, 0));
	type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
	if (family == FAMILY_PREAD) {
		state->obstacles = reads_count(task, file, regs);
		return type == S_IFREG ? KIND_FILE_READ : KIND_OTHER;
	}
	return type == S_IFSOCK ? socket_kind(state, task, file, family, regs) : KIND_OTHER;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_entry, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct followed *state = state_of(task);

	if (!state || state->awaits_exec || !window_start)
		return 0;
	/* 32-bit numbers mean other things, so they count with the unknown ones. */
	state->number = (__u32)number < PROFILED_NUMBERS && !in_compat_syscall(task)
				? number
				: PROFILED_NUMBERS - 1;
	state->address = user_address(regs);
	state->window = window_start;
	state->since = bpf_ktime_get_ns();
	note_event(state, state->since);
	state->is_close = state->since - state->last_return < CLOSE_NANOSECONDS + overhead;
	state->obstacles = 0;
	state->is_local = false;
	state->kind = kind_of(state, task, regs);
	/* The call that we have calibrated with has no file or path to examine. */
	if (families[state->number % PROFILED_NUMBERS] >= FAMILY_PREAD) {
		__u64 now = bpf_ktime_get_ns();

		state->sorting_time += now - state->since;
		state->since = now;
		note_event(state, now);
	}
	state->spent = 0;
	state->has_slept = false;
	return 0;
}

/* A mapping would not spare a wait for the disk, or a long copy. */
static enum kind kind_after(const struct followed *state, long result)
{
	if (state->kind >= KIND_FILE_READ && (state->has_slept || result > SMALL_TRANSFER))
		return KIND_OTHER;
	if (state->kind == KIND_STREAM_READ && result == -EAGAIN)
		return KIND_EMPTY_READ;
	return state->kind == KIND_FAILED_OPEN && result != -ENOENT ? KIND_OTHER : state->kind;
}

static void count_site(struct task_struct *task, const struct followed *state,
		       const struct pt_regs *regs, long result)
{
	struct site_key key = { .target = state->target,
				.image = state->image,
				.address = state->address,
				.filter = newest_filter(task),
				.number = state->number,
				.kind = kind_after(state, result),
				.is_local =
					state->is_local && result > 0 && result <= SMALL_TRANSFER,
				.obstacles =
					state->obstacles | obstacles_of(task, &state->origin) };
	struct totals *site = bpf_map_lookup_elem(&sites, &key);
	__u64 before;

	if (!site) {
		filters_copy(key.filter);
		bpf_map_update_elem(&sites, &key, &(struct totals){ 0 }, BPF_NOEXIST);
		site = bpf_map_lookup_elem(&sites, &key);
	}
	if (!site) {
		__sync_fetch_and_add(&lost_calls, 1);
		return;
	}
	before = __sync_fetch_and_add(&site->count, 1);
	__sync_fetch_and_add(&site->nanoseconds, state->spent);
	if (state->is_close)
		__sync_fetch_and_add(&site->close, 1);
	if (before < FIRST_SAMPLES || before % SAMPLE_PERIOD == 0)
		send_sample(task, regs, &key, before < FIRST_SAMPLES ? 1 : SAMPLE_PERIOD);
}

/* As strace does, we count a call when it returns. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct followed *state = state_of(task);
	struct totals *call = state ? bpf_map_lookup_elem(&calls, &state->number) : NULL;

	if (!state || !window_start)
		return 0;
	/* Even if it began before we looked. */
	if (families[syscall_number(regs) % PROFILED_NUMBERS] == FAMILY_WAIT)
		state->is_in_busy_turn = result >= BUSY_TURN;
	if (!call || state->window != window_start)
		return 0;
	state->last_return = bpf_ktime_get_ns();
	note_event(state, state->last_return);
	state->spent += state->last_return - state->since;
	call->count++;
	call->nanoseconds += state->spent;
	count_site(task, state, regs, result);
	state->number = NOT_IN_SYSCALL;
	return 0;
}
