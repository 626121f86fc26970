// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The driver of a make-believe copy engine, which logs from an ioctl, a timer and an interrupt.
 * It has a bug, which a request with COPY_STALL brings out: the kernel then panics.
 */
#include <linux/completion.h>
#include <linux/flyrec.h>
#include <linux/fs.h>
#include <linux/irq_work.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/timer.h>
#include <linux/uaccess.h>

#include "copy_engine.h"

#define TIMEOUT_MS 1000
#define STALL_MS 1200

/* The busy trace cannot evict the history of the quiet one. */
static DEFINE_FLYREC_TRACE(io, "copy.io", SZ_16K, 4, FLYREC_INFO);
static DEFINE_FLYREC_TRACE(control, "copy.control", SZ_4K, 2, FLYREC_INFO);

struct job {
	struct copy_request request;
	struct completion ended;
	int status;
};

static DEFINE_MUTEX(engine_lock);
static struct job *running;

static void on_interrupt(struct irq_work *work);
static void on_timeout(struct timer_list *timer);
static void end_stall(struct timer_list *timer);

static DEFINE_TIMER(watchdog, on_timeout);

/* These two stand for the hardware. The first runs in a real interrupt of this CPU. */
static struct irq_work interrupt = IRQ_WORK_INIT_HARD(on_interrupt);
static DEFINE_TIMER(stall, end_stall);
static u32 engine_id;

static void end_stall(struct timer_list *timer)
{
	irq_work_queue(&interrupt);
}

static void start_engine(const struct copy_request *request)
{
	engine_id = request->id;
	if (request->flags & COPY_STALL)
		mod_timer(&stall, jiffies + msecs_to_jiffies(STALL_MS));
	else
		irq_work_queue(&interrupt);
}

static void on_interrupt(struct irq_work *work)
{
	struct job *job = xchg(&running, NULL);

	flyrec_log(io, FLYREC_INFO, "interrupt for id=%u", engine_id);
	job->status = 0;
	complete(&job->ended);
}

static void on_timeout(struct timer_list *timer)
{
	struct job *job = xchg(&running, NULL);

	if (!job)
		return;
	flyrec_log(control, FLYREC_ERR, "id=%u timed out after %d ms; giving it up",
		   job->request.id, TIMEOUT_MS);
	job->status = -ETIMEDOUT;
	complete(&job->ended);
}

static long engine_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct job job = {};

	if (command != COPY_SUBMIT)
		return -ENOTTY;
	if (copy_from_user(&job.request, (void __user *)argument, sizeof(job.request)))
		return -EFAULT;
	init_completion(&job.ended);

	mutex_lock(&engine_lock);
	flyrec_log(io, FLYREC_INFO, "submit id=%u bytes=%u from=%s", job.request.id,
		   job.request.bytes, current->comm);
	flyrec_data(io, FLYREC_DEBUG, &job.request, sizeof(job.request));
	flyrec_assert(io, !running);
	WRITE_ONCE(running, &job);
	mod_timer(&watchdog, jiffies + msecs_to_jiffies(TIMEOUT_MS));
	start_engine(&job.request);
	wait_for_completion(&job.ended);
	timer_delete_sync(&watchdog);
	flyrec_log(io, FLYREC_INFO, "end id=%u status=%d", job.request.id, job.status);
	mutex_unlock(&engine_lock);
	return job.status;
}

static const struct file_operations engine_operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = engine_ioctl,
};

static struct miscdevice engine = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "copy_engine",
	.fops = &engine_operations,
};

static int __init engine_init(void)
{
	flyrec_log(control, FLYREC_NOTICE, "engine started, with a time-out of %d ms", TIMEOUT_MS);
	return misc_register(&engine);
}
module_init(engine_init);

static void __exit engine_exit(void)
{
	misc_deregister(&engine);
	timer_delete_sync(&stall);
	irq_work_sync(&interrupt);
}
module_exit(engine_exit);

MODULE_DESCRIPTION("An example of a driver that uses flyrec");
MODULE_LICENSE("Dual MIT/GPL");
