// SPDX-License-Identifier: GPL-2.0-only
/*
 * When a module loads, ftrace looks each of its functions up by a linear search. For amdgpu that
 * takes most of a minute under emulation, so this switches function tracing off beforehand.
 */
#include <linux/kprobes.h>
#include <linux/module.h>

static int __init lab_no_ftrace_init(void)
{
	/* The function is not exported, and a probe is the way to learn its address. */
	struct kprobe probe = { .symbol_name = "ftrace_kill" };
	int ret;

	if (!IS_ENABLED(CONFIG_FUNCTION_TRACER))
		return 0;
	ret = register_kprobe(&probe);
	if (ret)
		return ret;
	unregister_kprobe(&probe);
	((void (*)(void))probe.addr)();
	return 0;
}
module_init(lab_no_ftrace_init);

MODULE_DESCRIPTION("Switches function tracing off in the lab's guest");
MODULE_LICENSE("GPL");
