// SPDX-License-Identifier: MIT OR GPL-2.0
/* The kernel's side of doorbell.h. */
#include "doorbell.bpf.h"

#include "enrolment.bpf.h"
#include "settings.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct doorbell));
} doorbell SEC(".maps");

static struct doorbell *find_doorbell(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&doorbell, &zero);
}

__hidden int doorbell_open(void)
{
	struct doorbell *bell = find_doorbell();

	if (bell)
		bell->password = settings.doorbell_password;
	return !bell;
}

static __noinline int post_reply(const struct ring *ring, __u64 result)
{
	struct mailbox letter = { .reply = ring->call, .result = result };
	struct doorbell *bell = find_doorbell();

	letter.reply.thread_pointer = 0; /* others can read it */
	letter.tag = mailbox_tag(&letter, ring->key);
	if (bell)
		bell->mailboxes[ring->mailbox % MAILBOXES] = letter;
	return 0;
}

__hidden int doorbell_answer(__u64 request)
{
	struct ring ring;

	if (bpf_probe_read_user(&ring, sizeof(ring), (const void *)request) ||
	    ring.password != settings.doorbell_password)
		return 0;
	return post_reply(&ring, enrol_current(&ring.call, &(struct admission){ HOST_TABLE }));
}
