/* SPDX-License-Identifier: MIT */
/*
 * Enrolment without the pins, which are out of reach after chroot(). A thread waits for a child
 * that cannot exist, with a struct ring as the fifth argument. The hook on waits enrols it, and
 * leaves the reply in a map that the process mapped while it still could.
 */
#ifndef BYSYSCALL_DOORBELL_H
#define BYSYSCALL_DOORBELL_H

#include "layout.h"

#define PUBLIC_DOORBELL PUBLIC_DIR "/doorbell-v" LAYOUT_VERSION
/* This exists if a change of uid can put the pins out of reach. */
#define PUBLIC_RESTRICTED PUBLIC_DIR "/restricted-v" LAYOUT_VERSION

#define DOORBELL_PID 0x7b75ca11
#define MAILBOXES 128

struct ring {
	__u64 password; /* shows that the caller may be served */
	__u64 key[2];	/* random, secret, and used once */
	__u64 mailbox;
	struct enrolment call;
};

struct mailbox {
	union {
		struct {
			struct enrolment reply;
			__u64 result; /* an enum enrol_result */
		};
		__u64 words[sizeof(struct enrolment) / sizeof(__u64) + 1];
	};
	__u64 tag;
};

struct doorbell {
	__u64 password;
	struct mailbox mailboxes[MAILBOXES];
};

/* Anyone's ring can overwrite a mailbox. Without the key, nobody can make a reply pass for ours. */
static inline __u64 mailbox_tag(const struct mailbox *mailbox, const __u64 key[2])
{
	__u64 tag = key[0];

	for (unsigned int i = 0; i < sizeof(mailbox->words) / sizeof(__u64); i++) {
		tag = (tag + mailbox->words[i]) * (key[1] | 1);
		tag ^= tag >> 32;
	}
	return tag;
}

#endif
