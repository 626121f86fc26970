/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The rings that flyrec has in user space too, under names that the kernel does not use.
 * Include it after the kernel's headers.
 */
#ifndef FLYREC_RINGS_H
#define FLYREC_RINGS_H

#include <linux/build_bug.h>
#include <linux/types.h>
#include <asm/byteorder.h>

#if !defined(CONFIG_64BIT) || !defined(__LITTLE_ENDIAN)
#error "flyrec's pages are those of a 64-bit little-endian machine"
#endif

#define page			flyrec_page
#define page_owner		flyrec_page_owner
#define page_pool		flyrec_page_pool
#define page_cursor_start	flyrec_page_cursor_start
#define page_lost		flyrec_page_lost
#define page_seal		flyrec_page_seal
#define ring_adopt		flyrec_ring_adopt
#define ring_can_turn		flyrec_ring_can_turn
#define ring_copy_page		flyrec_ring_copy_page
#define ring_create		flyrec_ring_create
#define ring_create_whole	flyrec_ring_create_whole
#define ring_drop		flyrec_ring_drop
#define ring_grow		flyrec_ring_grow
#define ring_is_ready		flyrec_ring_is_ready
#define ring_list_pages		flyrec_ring_list_pages
#define ring_lost_at_end	flyrec_ring_lost_at_end
#define ring_read		flyrec_ring_read
#define ring_reader_start	flyrec_ring_reader_start
#define ring_release		flyrec_ring_release
#define ring_resume		flyrec_ring_resume
#define ring_turn		flyrec_ring_turn

#include "shared/ring/kernel_pages.h"
#include "shared/ring/reader.h"
#include "shared/ring/writer.h"

#endif
