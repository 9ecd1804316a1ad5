// SPDX-License-Identifier: MIT OR GPL-2.0
/* The programs that user space runs, in its own context: to open, to enrol, and to retire. */
#include "control.h"
#include "doorbell.bpf.h"
#include "enrolment.bpf.h"

/* The command runs this once the hooks are attached, and before it publishes anything. */
SEC("syscall")
int open_instance(void *unused)
{
	return enrolment_open() ?: doorbell_open();
}

/* The command runs this before it detaches the hooks. */
SEC("syscall")
int retire(void *unused)
{
	return enrolment_close();
}

/*
 * Pinned, this is a file that tells its reader whether it is under seccomp. Any filter that lets a
 * dynamic program start permits that much, and it costs a fraction of /proc/self/status.
 */
SEC("iter/bpf_map")
int tell_filtered(struct bpf_iter__bpf_map *iterator)
{
	bool filtered = has_seccomp_filter(bpf_get_current_task_btf());

	bpf_seq_write(iterator->meta->seq, &filtered, sizeof(filtered));
	return 0;
}

SEC("syscall")
int enrol(struct enrolment *call)
{
	return enrol_current(call, &(struct admission){ HOST_TABLE });
}
