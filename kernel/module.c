// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Starting and stopping, and what the kernel tells flyrec of modules. */
#define pr_fmt(fmt) "flyrec: " fmt

#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/notifier.h>
#include <linux/panic_notifier.h>
#include <linux/random.h>

#include "internal.h"

static int set_level_parameter(const char *text, const struct kernel_param *parameter)
{
	int level;

	return flyrec_parse_level(text, &level) ?: flyrec_set_level(parameter->arg, level);
}

const struct kernel_param_ops flyrec_level_ops = { .set = set_level_parameter };
EXPORT_SYMBOL_GPL(flyrec_level_ops);

/* Tries all, and returns the first error. */
static int attach_static_traces(const struct kernel_param *parameters, size_t count,
				const struct module *owner)
{
	int first_error = 0, error;

	for (; count--; parameters++) {
		if (parameters->ops != &flyrec_level_ops)
			continue;
		error = flyrec_attach(parameters->arg, owner);
		first_error = first_error ?: error;
	}
	return first_error;
}

static int on_module(struct notifier_block *block, unsigned long event, void *data)
{
	int error = 0;
#ifdef CONFIG_MODULES
	const struct module *module = data;
	unsigned int i;

	if (event == MODULE_STATE_COMING)
		error = attach_static_traces(module->kp, module->num_kp, module);
	else if (event == MODULE_STATE_LIVE)
		flyrec_symbols_add(module);
	else if (event == MODULE_STATE_GOING)
		flyrec_symbols_remove(module);
	/* Only a module whose init has failed goes without having been live. */
	if (event != MODULE_STATE_COMING || error)
		flyrec_traces_end_init(module, event != MODULE_STATE_LIVE);
	/* A notifier that refuses a module gets no MODULE_STATE_GOING for it. */
	for (i = 0; (event == MODULE_STATE_GOING || error) && i < module->num_kp; i++)
		if (module->kp[i].ops == &flyrec_level_ops)
			flyrec_detach(module->kp[i].arg);
#endif
	return notifier_from_errno(error);
}

static struct notifier_block module_notifier = { .notifier_call = on_module };

static int __init start_recording(void)
{
	int error;

	if (nr_cpu_ids > KERNEL_MAX_CPUS) {
		pr_err("%u CPUs are possible here, and it takes %u\n", nr_cpu_ids, KERNEL_MAX_CPUS);
		return -ERANGE;
	}
	error = flyrec_traces_start();
	if (error)
		return error;
	if (IS_ENABLED(CONFIG_FLYREC_EARLY)) {
		flyrec_early_start_clock();
	} else {
		flyrec_load_start(get_random_u64());
		flyrec_load->loaded_at = flyrec_clock();
	}
	flyrec_load_refresh();
	flyrec_log_clock_start();
	register_module_notifier(&module_notifier);
	register_die_notifier(&flyrec_die_notifier);
	atomic_notifier_chain_register(&panic_notifier_list, &flyrec_panic_notifier);
	return 0;
}

#ifdef MODULE
static int __init flyrec_init(void)
{
	int error = start_recording();

	if (!error)
		flyrec_traces_show();
	return error;
}
module_init(flyrec_init);

static void __exit flyrec_exit(void)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, &flyrec_panic_notifier);
	unregister_die_notifier(&flyrec_die_notifier);
	unregister_module_notifier(&module_notifier);
	flyrec_failures_stop();
	flyrec_log_clock_stop();
	flyrec_symbols_remove(NULL);
	flyrec_traces_stop();
	flyrec_load_erase();
}
module_exit(flyrec_exit);
#else
/* While only one CPU runs. A static trace that is refused stays off, and the log says why. */
static int __init flyrec_init(void)
{
	int error = start_recording();

	if (!error)
		attach_static_traces(__start___param, __stop___param - __start___param, NULL);
	flyrec_early_end();
	return error;
}
early_initcall(flyrec_init);

static int __init flyrec_init_files(void)
{
	flyrec_traces_show();
	return 0;
}
postcore_initcall(flyrec_init_files);
#endif

MODULE_DESCRIPTION("A flight recorder for drivers, which can be read from a crash dump");
MODULE_LICENSE("Dual MIT/GPL");
