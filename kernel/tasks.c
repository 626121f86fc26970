// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The names of the tasks that have logged, for a dump in which nothing else can be found. */
#include <linux/atomic.h>
#include <linux/string.h>

#include "internal.h"

struct page flyrec_task_pages[FLYREC_TASK_PAGES] __aligned(PAGE_BYTES);
static atomic_t generation;

/* Two CPUs may write one slot at once. That costs a wrong name, until the task's next event. */
void flyrec_tasks_store(struct kernel_task *slot)
{
	slot->tid = current->pid;
	memcpy(slot->name, current->comm, sizeof(slot->name));
	/* Fully ordered; pairs with the acquire below. */
	atomic_inc_return(&generation);
}

unsigned int flyrec_tasks_generation(void)
{
	return atomic_read_acquire(&generation);
}

void flyrec_tasks_start(void)
{
	unsigned int i;

	for (i = 0; i < FLYREC_TASK_PAGES; i++)
		flyrec_task_pages[i].trailer = flyrec_trailer(KERNEL_PAGE_TASKS, i, 0, "");
}
