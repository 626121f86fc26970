// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One of its static traces has a bad size, so it cannot be loaded. */
#include <linux/flyrec.h>
#include <linux/module.h>

static DEFINE_FLYREC_TRACE(before, "refused.before", SZ_4K, 2, FLYREC_INFO);
static DEFINE_FLYREC_TRACE(bad, "refused.bad", 1000, 2, FLYREC_INFO);
static DEFINE_FLYREC_TRACE(after, "refused.after", SZ_4K, 2, FLYREC_INFO);

MODULE_DESCRIPTION("A test of flyrec");
MODULE_LICENSE("Dual MIT/GPL");
