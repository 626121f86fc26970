/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Becomes <linux/flyrec_built.h> where flyrec.ko is built outside the kernel's tree. */
#define CONFIG_FLYREC_MODULE 1
