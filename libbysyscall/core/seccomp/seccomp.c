// SPDX-License-Identifier: MIT
/*
 * Under a seccomp filter, the library's own syscalls might be fatal, and its answers might hide the
 * filter's. The daemon checks each filter against required_syscalls.h, and writes what it refuses
 * in the slots. A thread without a slot can only learn whether it may enrol, from its fork group's
 * count.
 */
#include "seccomp.h"

#include "core/connect/thread.h"
#include "core/options.h"
#include "proc_files.h"

#define MOST_SPINS (1 << 26)
#define WITNESS_INDEX_BITS 20

unsigned int seccomp_wanted;
bool seccomp_is_inherited;
unsigned int refused_needs;

static __u32 fork_group;

__attribute__((weak)) unsigned int io_needs(void)
{
	return 0;
}

/* Pairs with open_gate(). */
void seccomp_note_refusals(unsigned int needs)
{
	if (!needs)
		return;
	__atomic_or_fetch(&refused_needs, needs, __ATOMIC_SEQ_CST);
	if (needs & ANSWER_NEEDS)
		process_shut_gates();
}

/* With no daemon to ask, only the socket modes go on, and only with no filter or with a promise. */
void seccomp_note_inherited(const struct connect_query *reply)
{
	if (reply)
		STORE(fork_group, reply->fork_group % FORK_GROUPS);
	seccomp_is_inherited = reply ? reply->has_filter
				     : (seccomp_wanted & IO_NEEDS) && !options.allow_seccomp &&
					       !file_has("/proc/self/status", "\nSeccomp:\t0\n");
	if (seccomp_is_inherited)
		seccomp_note_refusals(reply ? reply->refused | (IO_NEEDS & ~reply->wanted)
					    : IO_NEEDS);
}

/* Names a slot and its present owner. */
static uint64_t as_witness(size_t index, uint64_t generation)
{
	return (generation / NEXT_OWNER + 1) << WITNESS_INDEX_BITS | index;
}

/* A slot of this process shows whether the process is one of those that are counted. */
static bool witness_clears_us(void)
{
	const uint64_t witness = LOAD(process.witness) - LOAD(process.epoch);
	const size_t index = witness % (1 << WITNESS_INDEX_BITS);
	const struct slot *slot = &table->slots[index];

	return LOAD(process.witness) && !(table_load(&slot->refused) & NEED_ENROL) &&
	       witness == as_witness(index, slot_generation(slot));
}

static bool may_enrol(void)
{
	const __u32 filtered = table_load(&table->header.filtered[fork_group]);

	return !filtered || (filtered < SHARED_MEMORY_STEP && witness_clears_us());
}

/* In this order, since the daemon advances the epoch last, and counts before it watches again. */
enum reason seccomp_check_enrolment(struct guard *guard)
{
	*guard = (struct guard){ &table->header.filter_epoch,
				 table_load(&table->header.filter_epoch) };
	if (table_load(&table->header.state) != TABLE_OPEN)
		return REASON_STOPPED;
	if (table_load(&table->header.unseen))
		return REASON_BUSY;
	return may_enrol() && !seccomp_refused(NEED_ENROL) ? REASON_NONE : REASON_SECCOMP;
}

bool seccomp_check_slot(unsigned int needs, struct guard *guard)
{
	guard->word = &LOAD(self.slot)->interruptions;
	guard->value = table_load(guard->word);
	return !seccomp_refused(needs) && thread_may(&self, needs, &process.epoch);
}

/* A slot that was claimed after such a filter had come would not show it. */
void seccomp_offer_witness(const struct enrol_reply *reply, uint64_t epoch)
{
	if ((reply->tid == reply->pid || !witness_clears_us()) && may_enrol())
		STORE(process.witness, epoch + as_witness(reply->slot, reply->generation));
}

bool seccomp_may_refuse(unsigned int needs)
{
	if (seccomp_refused(needs) || (table_load(&LOAD(self.slot)->refused) & needs))
		return true;
	return !LOAD(connection) && !thread_may(&self, 0, &process.epoch) && !may_enrol();
}

/* A fork has zeroed the counts, if a signal handler has made one meanwhile. */
static void count_out(int *count)
{
	if (LOAD(*count) > 0)
		__atomic_sub_fetch(count, 1, __ATOMIC_RELEASE);
}

/* Each side counts itself in and then looks at the other, so at least one gives way. */
bool own_calls_begin(void)
{
	__atomic_add_fetch(&process.own_calls, 1, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&process.installs, __ATOMIC_SEQ_CST) <= 0)
		return true;
	own_calls_end();
	return false;
}

void own_calls_end(void)
{
	count_out(&process.own_calls);
}

/* Bounded, since a handler may have interrupted such calls, or jumped out of them. */
void filter_for_all_begin(void)
{
	__atomic_add_fetch(&process.installs, 1, __ATOMIC_SEQ_CST);
	for (int i = 0; i < MOST_SPINS && __atomic_load_n(&process.own_calls, __ATOMIC_SEQ_CST) > 0;
	     i++)
		continue;
}

void filter_for_all_end(void)
{
	count_out(&process.installs);
}

/* The daemon's hook has dealt with a filter's effect on answers. The rest may have no daemon. */
void seccomp_note_filter(const struct sock_fprog *filter)
{
	const unsigned int unless_promised = filter ? NEED_SOCKETS : ~0U;

	seccomp_note_refusals((filter ? refusals_of(filter, seccomp_wanted) : 0) |
			      (options.allow_seccomp ? 0 : unless_promised));
}
