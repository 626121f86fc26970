/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The names of IBM's Driver Tracing Infrastructure, on <linux/flyrec.h>. */
#ifndef _LINUX_DTI_H
#define _LINUX_DTI_H

#include <linux/flyrec.h>
#include <linux/math.h>

#define dti_info flyrec_trace

#define DTI_LEVEL_OFF		FLYREC_OFF
#define DTI_LEVEL_EMERG		FLYREC_EMERG
#define DTI_LEVEL_ALERT		FLYREC_ALERT
#define DTI_LEVEL_CRIT		FLYREC_CRIT
#define DTI_LEVEL_ERR		FLYREC_ERR
#define DTI_LEVEL_WARNING	FLYREC_WARNING
#define DTI_LEVEL_NOTICE	FLYREC_NOTICE
#define DTI_LEVEL_INFO		FLYREC_INFO
#define DTI_LEVEL_DEBUG		FLYREC_DEBUG
#define DTI_LEVEL_MAX		FLYREC_DEBUG
#define DTI_LEVEL_DEFAULT	FLYREC_ERR

/* DTI takes any size; here a sub-buffer is rounded up to whole pages. */
#define __DTI_WHOLE(size)	((size) > 0 ? round_up((size_t)(size), SZ_4K) : 0)
#define __DTI_COUNT(size)	((size) >= 8 * SZ_4K ? 8 : 4)
#define __DTI_SUB_SIZE(size)	__DTI_WHOLE((size) / __DTI_COUNT(size))

/* These two return NULL on failure. */
static inline struct dti_info *__dti_register(const char *name, int sub_size, int nr_sub, int level)
{
	struct dti_info *info = flyrec_register(name, __DTI_WHOLE(sub_size), nr_sub, level);

	return IS_ERR(info) ? NULL : info;
}

static inline struct dti_info *dti_register(const char *name, int size, int level)
{
	return __dti_register(name, __DTI_SUB_SIZE(size), __DTI_COUNT(size), level);
}

#define dti_unregister(info)		flyrec_unregister(info)
#define dti_set_level(info, level)	((void)flyrec_set_level(info, level))

/* These two yield 0 if the event was kept, and otherwise -1. */
#define __dti_printk(info, level, ...) ({ flyrec_log(info, level, __VA_ARGS__) ? 0 : -1; })
#define __dti_event(info, level, bytes, size) ({ flyrec_data(info, level, bytes, size) ? 0 : -1; })

/*
 * DTI has no commit, so a reader may see zeros where the caller has yet to write. Fill the record
 * before this CPU's ring can wrap around: with preemption off, say.
 */
#define __dti_reserve(info, level, size) ({					\
	struct flyrec_reservation __reservation;				\
	void *__room = flyrec_reserve(info, level, size, &__reservation);	\
										\
	if (__room)								\
		flyrec_commit(&__reservation);					\
	__room;									\
})

#define __dti_assert	flyrec_assert

#define DEFINE_DTI_HANDLE(handle, name, size, level) \
	DEFINE_FLYREC_TRACE(handle, name, __DTI_SUB_SIZE(size), __DTI_COUNT(size), level)

/* Every handle is early where the kernel allows it, and they share flyrec's buffer. */
#define DEFINE_DTI_EARLY_HANDLE(handle, name, size, level, buffer, buffer_size)	\
	DEFINE_DTI_HANDLE(handle, name, size, level);					\
	static const void *const __dti_buffer_##handle __maybe_unused = (buffer)

#define INIT_DTI_HANDLE(handle)		((void)(handle))
#define CLEANUP_DTI_HANDLE(handle)	((void)(handle))

#define dti_printk	__dti_printk
#define dti_event	__dti_event
#define dti_reserve	__dti_reserve
#define dti_assert	__dti_assert

#endif /* _LINUX_DTI_H */
