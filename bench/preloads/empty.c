// SPDX-License-Identifier: MIT
/* What the dynamic loader charges for any preload at all. */
int nothing;
