// SPDX-License-Identifier: MIT OR GPL-2.0
#include "marks.bpf.h"

#include "settings.bpf.h"
#include "tenants.bpf.h"

/* Far enough below 256 that the last counts of the old exit hook cannot wrap it. */
#define HIGHEST_COUNT 127

struct family {
	__u32 id, cell;
};

/* What to do to each table in which a task's family may have its mark. */
struct visit {
	struct family family;
	__u64 tenant;
	__u32 filters; /* for the census, or zero to change the mark */
};

/* An exec opens its file anew, and a fork shares it. The file's address is soon used again. */
static struct family family_of(const struct task_struct *task)
{
	const __u64 hash = keyed_hash((__u64)BPF_CORE_READ(task, mm, exe_file),
				      BPF_CORE_READ(task, mm, start_stack));

	return (struct family){ hash >> 32 | 1,
				FIRST_MARK + (__u32)hash % (__u32)(MARK_CELLS - FIRST_MARK) };
}

static struct marks *marks_of(__u32 table)
{
	return (struct marks *)chunk_of(table, CHUNK_EXITS);
}

/* NULL from the first unused index on. */
static struct marks *former_marks(__u32 index)
{
	return (struct marks *)former_chunk_of(index, CHUNK_EXITS);
}

/* Each barrier keeps the compiler from dropping a mask that the verifier needs. */

static union mark *cell_at(struct marks *marks, __u32 cell)
{
	barrier_var(cell);
	return &marks->cells[cell % MARK_CELLS];
}

static __u8 *census_at(struct marks *marks, __u32 family)
{
	__u32 index = family;

	barrier_var(index);
	return &marks->census[CENSUS_INDEX(index)];
}

static __u64 *client_word(struct marks *marks, __u32 family)
{
	__u32 index = family >> 20;

	barrier_var(index);
	return &marks->clients[index % CLIENT_WORDS];
}

static __u64 client_bits(__u32 family)
{
	return 1ULL << (family >> 1) % 64 | 1ULL << (family >> 7) % 64 |
	       1ULL << (family >> 13) % 64;
}

static bool may_be_client(struct marks *marks, __u32 family)
{
	return marks && !(client_bits(family) & ~READ_ONCE(*client_word(marks, family)));
}

__hidden int marks_describe(const struct task_struct *task, __u32 table, struct inquiry *reply)
{
	const struct family family = family_of(task);
	struct marks *marks = marks_of(table);
	__u64 before;

	if (!marks || !reply->filter_count)
		return 0;
	/* A barrier too. Either the hook sees these bits, or the enrolment sees its filter. */
	before = __sync_fetch_and_or(client_word(marks, family.id), client_bits(family.id));
	barrier_var(before);
	if (READ_ONCE(marks->state) == MARKS_UNUSED) {
		marks->tenant = tenant_hash(task);
		__sync_val_compare_and_swap(&marks->state, MARKS_UNUSED, MARKS_CURRENT);
	}
	reply->mark_cell = family.cell;
	reply->family = family.id;
	reply->mark.whole = READ_ONCE(cell_at(marks, family.cell)->whole);
	return 0;
}

static __always_inline void change_mark(struct marks *marks, struct family family)
{
	union mark *cell, before, after;

	if (!may_be_client(marks, family.id))
		return;
	cell = cell_at(marks, family.cell);
	before.whole = READ_ONCE(cell->whole);
	after = mark_after_filter(before, family.id);
	/* If that has overwritten another family's change, everyone must doubt. */
	if (__sync_lock_test_and_set(&cell->whole, after.whole) != before.whole)
		WRITE_ONCE(cell->turn, after.turn + 2);
}

static long visit_former(__u32 index, const struct visit *visit)
{
	struct marks *marks = former_marks(index);

	if (!marks)
		return 1;
	if (marks->tenant && marks->tenant != visit->tenant)
		return 0;
	if (!visit->filters)
		change_mark(marks, visit->family);
	else if (may_be_client(marks, visit->family.id) &&
		 *census_at(marks, visit->family.id) < visit->filters)
		*census_at(marks, visit->family.id) = visit->filters;
	return 0;
}

static void visit_formers(const struct task_struct *task, struct visit *visit)
{
	visit->tenant = tenant_hash(task);
	bpf_loop(MAX_FORMER_TABLES, visit_former, visit, 0);
}

/* A process in a tenant may have inherited its mapping from one outside. */
__hidden int marks_change(const struct task_struct *task)
{
	struct visit visit = { .family = family_of(task) };
	struct place place;

	change_mark(marks_of(HOST_TABLE), visit.family);
	if (tenant_place(task, &place))
		change_mark(marks_of(place.table), visit.family);
	visit_formers(task, &visit);
	return 0;
}

/* The command keeps the tables that this leaves unwatched. */
static long retire_current(__u32 table, void *unused)
{
	struct marks *marks = marks_of(table);

	if (!marks || READ_ONCE(marks->state) != MARKS_CURRENT)
		return 0;
	WRITE_ONCE(marks->state, table_is_unused(table) ? MARKS_UNUSED : MARKS_UNWATCHED);
	bpf_probe_read_kernel(marks->census, sizeof(marks->census), NULL); /* which clears it */
	return 0;
}

static long retire_former(__u32 index, void *unused)
{
	struct marks *marks = former_marks(index);

	if (marks)
		WRITE_ONCE(marks->state, former_is_unused(index) ? MARKS_UNUSED : MARKS_UNWATCHED);
	return !marks;
}

__hidden int marks_retire(void)
{
	bpf_loop(settings.tenants + 1, retire_current, NULL, 0);
	bpf_loop(MAX_FORMER_TABLES, retire_former, NULL, 0);
	return 0;
}

static long watch_former(__u32 index, void *unused)
{
	struct marks *marks = former_marks(index);

	if (marks)
		__sync_val_compare_and_swap(&marks->state, MARKS_UNWATCHED, MARKS_FORMER);
	return !marks;
}

__hidden int marks_take_census(const struct task_struct *task)
{
	struct visit visit;

	if (!task)
		return bpf_loop(MAX_FORMER_TABLES, watch_former, NULL, 0) < 0;
	visit = (struct visit){ family_of(task), .filters = seccomp_filter_count(task) };
	if (visit.filters > HIGHEST_COUNT)
		visit.filters = HIGHEST_COUNT;
	if (visit.filters > 1)
		visit_formers(task, &visit);
	return 0;
}
