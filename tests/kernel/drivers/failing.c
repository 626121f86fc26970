// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Its init fails, unless error=0. It uses all of the header, so it is also built without flyrec. */
#include <linux/dti.h>
#include <linux/module.h>

static const char name[] = "failing";
static DEFINE_FLYREC_TRACE(own, name, SZ_4K, 2, FLYREC_INFO);
static DEFINE_DTI_HANDLE(silent, "failing.silent", SZ_16K, DTI_LEVEL_DEFAULT);
static struct flyrec_trace *forgotten;

static int error = -ENODEV, attempt, devices = 1, kilobytes = 4;
module_param(error, int, 0);
module_param(attempt, int, 0);
module_param(devices, int, 0);
module_param(kilobytes, int, 0);

static int conditions;
module_param(conditions, int, 0400);

static int __init probe(int device)
{
	struct dti_info *info;
	char label[32];

	snprintf(label, sizeof(label), "failing.%d", device);
	info = __dti_register(label, kilobytes * SZ_1K, 2, DTI_LEVEL_ERR);
	if (!info)
		return -ENOMEM;
	dti_printk(info, DTI_LEVEL_ERR, "device %d does not answer", device);
	dti_unregister(info);
	return 0;
}

static int __init failing_init(void)
{
	static const char step[] __initconst = "reset";
	struct flyrec_reservation reservation;
	int only_logged = attempt, device;
	u8 *room;

	flyrec_log(own, FLYREC_ERR, "attempt %d: %s in %ps", only_logged, step, failing_init);
#ifdef WITH_A_WRONG_FORMAT
	flyrec_log(own, FLYREC_ERR, "%s", only_logged);
#endif
	flyrec_log(flyrec_boot, FLYREC_DEBUG, "for early logging");
	dti_event(silent, DTI_LEVEL_DEBUG, step, sizeof(step));
	for (device = 0; device < devices; device++)
		if (probe(device))
			return -ENOMEM;
	forgotten = flyrec_register("failing.forgotten", SZ_4K, 2, FLYREC_OFF);
	if (IS_ERR_OR_NULL(forgotten) || flyrec_set_level(forgotten, FLYREC_INFO))
		return -EINVAL;
	room = flyrec_reserve(forgotten, FLYREC_INFO, 1, &reservation);
	if (room) {
		*room = 7;
		flyrec_commit(&reservation);
	}
	flyrec_freeze(forgotten);
	return flyrec_assert(own, ++conditions == 1) ? error : -EINVAL;
}
module_init(failing_init);

static void __exit failing_exit(void)
{
	flyrec_unregister(forgotten);
}
module_exit(failing_exit);

MODULE_DESCRIPTION("A test of flyrec");
MODULE_LICENSE("Dual MIT/GPL");
