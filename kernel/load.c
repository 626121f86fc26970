// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The page by which a reader tells this load of the module from earlier ones. */
#include <linux/string.h>
#include <linux/utsname.h>

#include "internal.h"

struct page flyrec_load_page __aligned(PAGE_BYTES);
DEFINE_MUTEX(flyrec_load_lock);
static u64 load_id;

struct page_trailer flyrec_trailer(enum kernel_page_kind kind, u32 ring, u32 trace,
				   const char *name)
{
	struct page_trailer trailer = {
		.arena = load_id,
		.ring = ring,
		.owner.process = trace,
		.owner.pid = ktime_get_real_seconds(),
		.kind = kind,
		.version = KERNEL_PAGE_VERSION,
		.magic = KERNEL_PAGE_MAGIC,
	};

	strscpy_pad(trailer.owner.name, name, sizeof(trailer.owner.name));
	trailer.owner.tid = kernel_page_check(&trailer);
	return trailer;
}

void flyrec_load_start(u64 id)
{
	load_id = id;
	strscpy_pad(flyrec_load->release, init_utsname()->release, sizeof(flyrec_load->release));
	flyrec_load_page.trailer = flyrec_trailer(KERNEL_PAGE_LOAD, 0, 0, "");
	flyrec_points_start();
	flyrec_tasks_start();
}

/* The time and host name are usually set after loading. No lock: an oops calls this. */
void flyrec_load_refresh(void)
{
	WRITE_ONCE(flyrec_load->realtime_offset, ktime_get_real_fast_ns() - flyrec_clock());
	memcpy(flyrec_load->host, init_utsname()->nodename, sizeof(flyrec_load->host) - 1);
}

void flyrec_load_erase(void)
{
	flyrec_points_erase();
	memzero_explicit(flyrec_task_pages, sizeof(flyrec_task_pages));
	memzero_explicit(&flyrec_load_page, sizeof(flyrec_load_page));
}
