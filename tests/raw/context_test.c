// SPDX-License-Identifier: MIT
/* A slow function runs as usual, whatever the program has done to its own surroundings. */
#include <fpu_control.h>
#include <sys/resource.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "modes.h"

#define DEMANDING(kib)                          \
	"LD_PRELOAD= MODE=hook STACK_KIB=" #kib \
	" bysyscall run --hook $BUILD/tests/raw/fixtures/demanding.so --"

TEST(a_hook_has_the_default_floating_point_modes, .start = STOPPED, .prefix = DEMANDING(1))
{
#ifdef __x86_64__
	const fpu_control_t trapping = _FPU_EXTENDED | _FPU_RC_ZERO;
	fpu_control_t after;

	_mm_setcsr(_MM_ROUND_TOWARD_ZERO);
	_FPU_SETCW(trapping);
	expect_hook_if_any();
	_FPU_GETCW(after);
	CHECK_EQ(after & (_FPU_RC_ZERO | _FPU_MASK_PM), _FPU_RC_ZERO);
	CHECK_EQ(_mm_getcsr(), _MM_ROUND_TOWARD_ZERO);
#else
	const fpu_control_t toward_zero = _FPU_FPCR_RM_MASK;
	fpu_control_t after;

	_FPU_SETCW(toward_zero);
	expect_hook_if_any();
	_FPU_GETCW(after);
	CHECK_EQ(after, toward_zero);
#endif
}

TEST(a_hooks_stack_grows_after_a_huge_mapping, .start = STOPPED, .prefix = DEMANDING(4096))
{
	if (mmap(NULL, 100UL << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
		 0) == MAP_FAILED)
		skip("there is too little address space");
	expect_hook_if_any();
}

TEST(a_hook_has_some_stack_under_any_limit, .start = STOPPED, .prefix = DEMANDING(100))
{
	CHECK_OK(setrlimit(RLIMIT_STACK, &(struct rlimit){ 65536, 65536 }));
	expect_hook_if_any();
}
