// SPDX-License-Identifier: MIT OR GPL-2.0
#include "kernel.h"

#include "check_marks.h"
#include "spy.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct spy spy;

/* From a thread to its latest cell. Threads that end leave their entries behind. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16 * SPY_CELLS);
	__type(key, __u64);
	__type(value, __u32);
} watched SEC(".maps");

SEC("tp_btf/sys_enter")
int BPF_PROG(count_syscall, struct pt_regs *regs, unsigned long number)
{
	__u64 thread = bpf_get_current_pid_tgid();
	const __u64 first = syscall_argument(regs, 0);
	__u32 index = number - spy.magic;
	struct spy_cell *cell;
	const __u32 *found = bpf_map_lookup_elem(&watched, &thread);

	cell = found ? &spy.cells[*found % SPY_CELLS] : NULL;
	if (cell && cell->thread != thread)
		cell = NULL;
	if (index < SPY_CELLS) {
		if (cell && *found != index)
			cell->ticket = 0;
		bpf_map_update_elem(&watched, &thread, &index, BPF_ANY);
		spy.cells[index % SPY_CELLS].thread = thread;
		spy.cells[index % SPY_CELLS].is_counting = 1;
		return 0;
	}
	if (!cell || !cell->is_counting)
		return 0;
	if (first == CHECK_BEGINS || first == CHECK_ENDS)
		cell->is_in_check = first == CHECK_BEGINS;
	if (cell->is_in_check || first == CHECK_ENDS)
		return 0;
	cell->total++;
	if (number < SPY_NUMBERS)
		cell->by_number[number]++;
	return 0;
}
