/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_SPY_LOADER_H
#define BYSYSCALL_SPY_LOADER_H

#include <bpf/bpf.h>
#include <unistd.h>

#include "spy.h"

#include "spy.bpf.skel.h"

/* Attaches a spy until this process ends, with its map at SPY_FD. */
static inline bool spy_load(void)
{
	struct spy_bpf *programs = spy_bpf__open_and_load();
	struct bpf_map_info map = { 0 };

	if (!programs || dup2(bpf_map__fd(programs->maps.bss), SPY_FD) < 0 ||
	    bpf_obj_get_info_by_fd(SPY_FD, &map, &(__u32){ sizeof(map) }))
		return false;
	/* Clear of real syscalls, and of every other spy. */
	programs->bss->spy.magic = (map.id % 65536 + 2048) * SPY_CELLS;
	return !spy_bpf__attach(programs);
}

#endif
