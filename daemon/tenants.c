// SPDX-License-Identifier: MIT
/* Makes the tables that the BPF programs hand out to containers. */
#include <bpf/bpf.h>
#include <unistd.h>

#include "control.h"
#include "groups.h"
#include "instance.h"

#include "bysyscall.skel.h"

static int tables[MAX_TABLES];
static unsigned int made;

static int make_table(const union description *description)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = TABLE_FLAGS);

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, "tenant", sizeof(__u32), sizeof(union chunk),
			      TENANT_CHUNKS + !!(description->request.groups & GROUP_PATHS),
			      &options);
}

static int set_shape(struct bpf_map *map, const union description *description)
{
	/* libbpf closes this one, which only gives the others' shape. */
	const int pattern = make_table(description);

	return pattern < 0 || bpf_map__set_inner_map_fd(map, pattern) ? -1 : 0;
}

int tenants_configure(struct bysyscall *programs, const union description *description)
{
	bpf_map__set_max_entries(programs->maps.tenant_tables, description->tenants + 1);
	return set_shape(programs->maps.tenant_tables, description)
		       ?: set_shape(programs->maps.former_tables, description);
}

int tenants_fill(const struct bysyscall *programs, const union description *description)
{
	__u32 numbers[MAX_TABLES], count = description->tenants;

	for (; made < count; made++) {
		tables[made] = make_table(description);
		if (tables[made] < 0 || bpf_map_freeze(tables[made]))
			return -1;
	}
	for (unsigned int i = 0; i < count; i++)
		numbers[i] = i + 1;
	/* Together, because each update of a map of maps waits for a grace period. */
	return count && bpf_map_update_batch(bpf_map__fd(programs->maps.tenant_tables), numbers,
					     tables, &count, NULL)
		       ? -1
		       : 0;
}

int tenants_table(unsigned int number)
{
	return tables[number - 1];
}

/* A table that anyone has open is not handed out. */
void tenants_close(void)
{
	while (made)
		close(tables[--made]);
}
