/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The interface of /dev/copy_engine. */
#ifndef COPY_ENGINE_H
#define COPY_ENGINE_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* The engine answers only after the driver has given up, and the driver then crashes. */
#define COPY_STALL 1

struct copy_request {
	__u32 id;
	__u32 bytes;
	__u32 flags;
};

/* Returns when the request has ended. */
#define COPY_SUBMIT _IOW('c', 1, struct copy_request)

#endif
