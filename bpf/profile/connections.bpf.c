// SPDX-License-Identifier: MIT OR GPL-2.0
/* Which transfers the socket modes would serve, and who is at the other end of local ones. */
#include "calls/identity.bpf.h"
#include "obstacles.h"

/* The library has met the other end by then. */
#define CALLS_BEFORE_LINKING (128 / lenience)
#define CALLS_BEFORE_EXAMINING 8
#define MOST_PEERS 1024
#define CELLS 65536

/* By a hash of a connection's ports, or its socket. A collision loses an estimate, and nothing
 * else. */
static struct connection {
	__u32 tag, inode, calls, target;
} connections[CELLS];

/* By a hash of a socket and a process. */
static struct user {
	__u32 tag, thread;
	__u16 calls, is_shared;
} users[CELLS];

static struct pid_ns our_pid_ns;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_PEERS);
	__type(key, struct peer_key);
	__type(value, struct peer);
} peers SEC(".maps");

__hidden int connections_note_our_pid_ns(void)
{
	return pid_ns_of(bpf_get_current_task_btf(), &our_pid_ns);
}

static __u64 hash_of(const struct sock *socket, bool as_other_end)
{
	const __u32 own = BPF_CORE_READ(socket, __sk_common.skc_num);
	const __u32 other = __builtin_bswap16(BPF_CORE_READ(socket, __sk_common.skc_dport));

	return mix(mix((__u64)BPF_CORE_READ(socket, __sk_common.skc_net.net)) +
		   (as_other_end ? other << 16 | own : own << 16 | other));
}

/* An IPv6 socket's IPv4 address is 127.0.0.6, unless it is connected by IPv4. */
static bool is_on_this_host(const struct sock *socket)
{
	const __u32 other = __builtin_bswap32(BPF_CORE_READ(socket, __sk_common.skc_daddr));
	__u64 ends[2][2] = {};

	if (BPF_CORE_READ(socket, __sk_common.skc_family) == AF_INET || other != 0x7f000006)
		return other >> 24 == 127 ||
		       other == __builtin_bswap32(BPF_CORE_READ(socket, __sk_common.skc_rcv_saddr));
	if (!bpf_core_field_exists(socket->__sk_common.skc_v6_daddr))
		return false;
	bpf_core_read(ends[0], sizeof(ends[0]), &socket->__sk_common.skc_v6_daddr);
	bpf_core_read(ends[1], sizeof(ends[1]), &socket->__sk_common.skc_v6_rcv_saddr);
	return ends[0][0] == ends[1][0] && ends[0][1] == ends[1][1];
}

static bool count_call(const struct file *file, __u64 hash, __u32 target)
{
	const __u32 inode = BPF_CORE_READ(file, f_inode, i_ino);
	struct connection *connection = &connections[hash >> 48];

	if (connection->tag != (__u32)hash || connection->inode != inode)
		*connection = (struct connection){ hash, inode, 0, target };
	connection->calls += connection->calls < CALLS_BEFORE_LINKING;
	return connection->calls == CALLS_BEFORE_LINKING;
}

static void count_peer(const struct task_struct *task, __u32 target)
{
	const struct pid *id = BPF_CORE_READ(task, group_leader, thread_pid);
	struct pid_ns theirs;
	const __u32 number = pid_ns_at(id, our_pid_ns.level, &theirs);
	const struct peer_key key = { target, theirs.ns == our_pid_ns.ns ? number : 0 };
	struct peer first = { 0 }, *peer = bpf_map_lookup_elem(&peers, &key);

	if (peer) {
		peer->reads++;
		return;
	}
	BPF_CORE_READ_STR_INTO(&first.name, task, group_leader, comm);
	bpf_map_update_elem(&peers, &key, &first, BPF_NOEXIST);
}

__hidden bool connections_count(const struct file *file, __u32 target)
{
	const struct socket *holder = BPF_CORE_READ(file, private_data);
	const struct sock *socket = BPF_CORE_READ(holder, sk);

	return is_on_this_host(socket) && count_call(file, hash_of(socket, false), target);
}

/* A socketpair() has no name at either end. Its peer is the process that connected, or listened. */
__hidden bool connections_count_unix(const struct file *file, __u32 target, bool is_read)
{
	const struct socket *holder = BPF_CORE_READ(file, private_data);
	const struct sock *socket = BPF_CORE_READ(holder, sk);
	const struct unix_sock *own = (const void *)socket;
	const struct unix_sock *other = (const void *)BPF_CORE_READ(own, peer);
	const void *link = BPF_CORE_READ(socket, sk_peer_pid, tasks[PIDTYPE_PID].first);

	if (BPF_CORE_READ(holder, type) != SOCK_STREAM ||
	    !(BPF_CORE_READ(own, addr) || BPF_CORE_READ(other, addr)) ||
	    !count_call(file, mix((__u64)socket), target))
		return false;
	if (link && !is_read)
		count_peer(link - bpf_core_field_offset(struct task_struct, pid_links), target);
	return true;
}

__hidden __u32 connections_note_user(const struct file *file, const struct task_struct *task)
{
	const __u64 hash =
		mix((__u64)task->tgid << 32 | (__u32)BPF_CORE_READ(file, f_inode, i_ino));
	struct user *user = &users[hash >> 48];

	if (user->tag != (__u32)hash)
		*user = (struct user){ hash, task->pid, 0, false };
	/* Until it is examined, a socket may pass from one thread to another. */
	if (user->calls < CALLS_BEFORE_EXAMINING) {
		user->calls++;
		user->thread = task->pid;
		return lenience > 1 ? 0 : OBSTACLE_SHORT_CONNECTION;
	}
	user->is_shared |= user->thread != (__u32)task->pid;
	return user->is_shared ? OBSTACLE_SEVERAL_THREADS : 0;
}

/* Any task passes here when it has read from a TCP socket. */
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_read, const struct sock *socket)
{
	const __u64 hash = hash_of(socket, true);
	const struct connection *connection = &connections[hash >> 48];

	if (connection->tag == (__u32)hash && connection->calls == CALLS_BEFORE_LINKING)
		count_peer(bpf_get_current_task_btf(), connection->target);
	return 0;
}
