/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * flyrec: a flight recorder for drivers, which can be read from a crash dump.
 *
 *	static DEFINE_FLYREC_TRACE(dma, "dma", SZ_16K, 4, FLYREC_INFO);
 *
 *	flyrec_log(dma, FLYREC_WARNING, "queue %d stalled: %s", queue, why);
 *
 * flyrec_register() and flyrec_unregister() may sleep. All the rest takes no lock, allocates
 * nothing, and may be called in any context, NMI included. Everything accepts NULL or an error
 * pointer for a trace and does nothing then, so a driver may ignore a failed registration.
 *
 * Without CONFIG_FLYREC all of this compiles to nothing: formats are still checked, registering
 * succeeds, no event is kept, and an assertion only yields its condition.
 */
#ifndef _LINUX_FLYREC_H
#define _LINUX_FLYREC_H

#include <linux/compiler.h>
#include <linux/err.h>
#include <linux/module.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <linux/types.h>

/*
 * A kernel's configuration knows nothing of a flyrec.ko from outside its tree. That one's build, or
 * its DKMS package, puts this file beside the header. -DFLYREC_DISABLE leaves a driver without.
 */
#if !IS_ENABLED(CONFIG_FLYREC) && __has_include("flyrec_built.h")
#include "flyrec_built.h"
#endif

#if IS_REACHABLE(CONFIG_FLYREC) && !defined(FLYREC_DISABLE)
#define FLYREC_COMPILED_IN 1
#else
#define FLYREC_COMPILED_IN 0
#endif

/* An event is kept when its level is at most the trace's. */
enum {
	FLYREC_OFF = -1,
	FLYREC_EMERG,
	FLYREC_ALERT,
	FLYREC_CRIT,
	FLYREC_ERR,
	FLYREC_WARNING,
	FLYREC_NOTICE,
	FLYREC_INFO,
	FLYREC_DEBUG,
};

/* The most bytes in a binary record, and about the most in the strings of one message. */
#define FLYREC_MAX_DATA 3960

/* The members of these three are private. */
struct flyrec_trace {
#if FLYREC_COMPILED_IN
	unsigned int limit;	/* levels below it are kept */
	struct flyrec_state *state;
	/* Of a static trace: */
	const char *name;
	size_t sub_buffer_size;
	unsigned int sub_buffer_count;
	int level;
	unsigned int frozen_early;
	unsigned long early_events;
#endif
};

struct flyrec_site {
	u64 plan;
	const char *format;	/* NULL unless it is a constant */
	const char *file;
	unsigned int line;
	bool has_failed;	/* of an assertion */
};

struct flyrec_reservation {
	struct flyrec_cpu *cpu;
	struct flyrec_ring *ring;
	unsigned long irq_flags;
};

#if FLYREC_COMPILED_IN

/**
 * flyrec_register() - make a trace, and its folder in debugfs
 * @name: 1 to 63 letters, digits and "_-.:+@", not beginning with a dot or a dash; it is copied
 * @sub_buffer_size: a multiple of 4096
 * @sub_buffer_count: at least 2; each CPU gets that many, of at most 1 GiB together
 * @level: FLYREC_OFF to FLYREC_DEBUG
 *
 * Return: the trace, or an error pointer: -EINVAL, with the cause in the kernel's log; -EEXIST;
 * -ENOMEM, also if the rings would take over half of the memory; -EAGAIN before early initcalls.
 */
#define flyrec_register(name, sub_buffer_size, sub_buffer_count, level) \
	__flyrec_register(THIS_MODULE, name, sub_buffer_size, sub_buffer_count, level)

/**
 * flyrec_unregister() - remove a trace, and erase its history
 * @trace: from flyrec_register(); nothing may use it any more. A static one is left alone.
 *
 * If its module's init is running and then fails, the history stays, as that of a static trace does.
 */
void flyrec_unregister(struct flyrec_trace *trace);

/**
 * DEFINE_FLYREC_TRACE() - define a trace that needs no call to set it up or to remove it
 * @variable: what to pass for the trace; `static` may come first
 * @_name: as for flyrec_register(), like the other three
 * @_size: of a sub-buffer
 * @_count: of sub-buffers
 * @_first_level: the parameter VARIABLE_level overrides it
 *
 * In a module it works from before the init function until after the exit function, and a bad
 * argument fails the load. Built in, with CONFIG_FLYREC_EARLY, it works from start_kernel() on.
 * flyrec finds it through that parameter, which is the one list that any module can add to.
 */
#define DEFINE_FLYREC_TRACE(variable, _name, _size, _count, _first_level)		\
	struct flyrec_trace variable[1] = {{						\
		.limit = (_first_level) + 1,						\
		.name = (_name),							\
		.sub_buffer_size = (_size),						\
		.sub_buffer_count = (_count),						\
		.level = (_first_level),						\
	}};										\
	module_param_cb(variable##_level, &flyrec_level_ops, variable, 0)

/**
 * flyrec_set_level() - set the level, and thaw the trace if it is frozen
 * @trace: the trace
 * @level: FLYREC_OFF to FLYREC_DEBUG
 *
 * Return: 0, or -EINVAL.
 */
int flyrec_set_level(struct flyrec_trace *trace, int level);

/* Keeps the history as it is, until the level is set. An oops or a panic freezes all traces. */
void flyrec_freeze(struct flyrec_trace *trace);

/* Whether an event of this level would be kept. */
static __always_inline bool flyrec_enabled(const struct flyrec_trace *trace, int level)
{
	return !IS_ERR_OR_NULL(trace) && (unsigned int)level < READ_ONCE(trace->limit);
}

/* Ends what flyrec_reserve() has begun. */
void flyrec_commit(struct flyrec_reservation *reservation);

#else

/* Not NULL, which a driver may take for a failure. */
static inline struct flyrec_trace *flyrec_register(const char *name, size_t sub_buffer_size,
						   unsigned int sub_buffer_count, int level)
{
	static struct flyrec_trace nothing;

	return &nothing;
}

#define DEFINE_FLYREC_TRACE(variable, _name, _size, _count, _first_level)	\
	struct flyrec_trace variable[1] __maybe_unused;				\
	static const char *const __flyrec_name_##variable __maybe_unused = (_name)

static inline void flyrec_unregister(struct flyrec_trace *trace) {}
static inline int flyrec_set_level(struct flyrec_trace *trace, int level) { return 0; }
static inline void flyrec_freeze(struct flyrec_trace *trace) {}
static inline void flyrec_commit(struct flyrec_reservation *reservation) {}

/* The compiler then drops each trace point, after it has checked it. */
static __always_inline bool flyrec_enabled(const struct flyrec_trace *trace, int level)
{
	return false;
}

#endif

#define DECLARE_FLYREC_TRACE(variable) extern struct flyrec_trace variable[1]

/*
 * The next three evaluate their later arguments only if the event is kept. The first two yield
 * whether it was.
 */

/**
 * flyrec_log() - record a message, which is formatted when it is read
 * @trace: the trace
 * @level: the event's
 * @fmt: as for printk(); a KERN_ prefix is ignored
 * @...: what lies behind %s is copied, and each form of %p is formatted, at once
 */
#define flyrec_log(trace, level, fmt, ...)						\
	__flyrec_point(trace, level, __builtin_constant_p(fmt) ? (fmt) : NULL, false,	\
		       __flyrec_log, fmt, ##__VA_ARGS__)

/* Records a copy of @size bytes. Past FLYREC_MAX_DATA they are cut off, and marked so. */
#define flyrec_data(trace, level, bytes, size) \
	__flyrec_point(trace, level, NULL, false, __flyrec_data, bytes, size)

/**
 * flyrec_reserve() - begin a binary record, to be filled in place
 * @trace: the trace
 * @level: the event's
 * @size: at most FLYREC_MAX_DATA; of a larger one only the size is recorded
 * @reservation: for flyrec_commit()
 *
 * Interrupts are off until flyrec_commit(), and no reader sees the record before that.
 *
 * Return: @size zeroed bytes, aligned to 4; or NULL, and then there is nothing to commit.
 */
#define flyrec_reserve(trace, level, size, reservation) \
	__flyrec_point(trace, level, NULL, NULL, __flyrec_reserve, size, reservation)

/**
 * flyrec_assert() - if a condition is false, record that and freeze the trace
 * @trace: one that is off or frozen stays as it is
 * @condition: always evaluated
 *
 * The kernel's log gets a line the first time that it fails, and whenever it freezes the trace.
 *
 * Return: whether it holds. The kernel runs on either way.
 */
#define flyrec_assert(trace, condition) ({						\
	static struct flyrec_site __assertion = {					\
		.format = "assertion failed: %s", .file = __FILE__, .line = __LINE__,	\
	};										\
	bool __holds = likely(condition);						\
											\
	if (FLYREC_COMPILED_IN && !__holds)						\
		__flyrec_fail(&__assertion, trace, #condition);				\
	__holds;									\
})

#if FLYREC_COMPILED_IN && defined(CONFIG_FLYREC_EARLY)
/* The trace "boot", for whatever has none of its own. */
DECLARE_FLYREC_TRACE(flyrec_boot);

/* The first statement of start_kernel(). The events are timed from there. */
void flyrec_start_kernel(void);
#else
#define flyrec_boot ((struct flyrec_trace *)NULL)

static inline void flyrec_start_kernel(void) {}
#endif

/* Internals of the macros. */

#define __flyrec_point(_trace, _level, _format, otherwise, write, ...) ({		\
	static struct flyrec_site __site = {						\
		.format = _format, .file = __FILE__, .line = __LINE__,			\
	};										\
	struct flyrec_trace *__trace = (_trace);					\
	int __level = (_level);								\
											\
	flyrec_enabled(__trace, __level) ?						\
		write(&__site, __trace, __level, __VA_ARGS__) : (otherwise);		\
})

extern const struct kernel_param_ops flyrec_level_ops;

struct flyrec_trace *__flyrec_register(struct module *owner, const char *name,
				       size_t sub_buffer_size, unsigned int sub_buffer_count,
				       int level);
__printf(4, 5)
bool __flyrec_log(struct flyrec_site *site, struct flyrec_trace *trace, int level,
		  const char *fmt, ...);
bool __flyrec_data(struct flyrec_site *site, struct flyrec_trace *trace, int level,
		   const void *bytes, size_t size);
void *__flyrec_reserve(struct flyrec_site *site, struct flyrec_trace *trace, int level,
		       size_t size, struct flyrec_reservation *reservation);
void __flyrec_fail(struct flyrec_site *site, struct flyrec_trace *trace, const char *condition);

#endif /* _LINUX_FLYREC_H */
