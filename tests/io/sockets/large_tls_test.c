// SPDX-License-Identifier: MIT
/* libc takes static TLS out of each new thread's stack. The library's thread must not care. */
#include "at_work.h"

static __thread volatile char large[16 << 20];

static void flush_unseen(const struct queuing_mode *mode)
{
	large[0] = large[sizeof(large) - 1] = 1;
	mode->open();
	CHECK(mode->gets_queued(TURNS));
	mode->expect_output();
	CHECK(large[0] == 1 && large[sizeof(large) - 1] == 1);
}

TEST(batch_works_beside_large_static_tls, IO("batch"))
{
	flush_unseen(BATCH_MODE);
}

TEST(udp_works_beside_large_static_tls, IO("udp"))
{
	flush_unseen(UDP_MODE);
}
