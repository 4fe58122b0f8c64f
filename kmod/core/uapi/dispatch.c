// SPDX-License-Identifier: GPL-2.0-only
/* The ioctl dispatcher. It copies the argument from and to user space for every handler. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "core/pin/pin.h"
#include "core/uapi/uapi.h"

static int copy_in(union gpup2p_argument *arg, const struct gpup2p_ioctl *op,
		   struct gpup2p_header __user *user, u32 *size)
{
	if (get_user(*size, &user->size))
		return -EFAULT;
	if (*size < op->min_size)
		return -EINVAL;
	if (*size > PAGE_SIZE)
		return -E2BIG;
	return copy_struct_from_user(arg, op->size, user, *size);
}

/* @table ends with an empty entry. */
long gpup2p_dispatch(const struct gpup2p_ioctl *table, struct gpup2p_file *file,
		     unsigned int command, unsigned long address)
{
	struct gpup2p_header __user *user = (void __user *)address;
	union gpup2p_argument arg;
	struct gpup2p_call call = { .file = file, .arg = &arg };
	const struct gpup2p_ioctl *op = table;
	u32 size;
	int ret;

	while (op->handler && op->command != command)
		op++;
	if (!op->handler)
		return -ENOTTY;

	ret = copy_in(&arg, op, user, &size);
	if (ret == -EFAULT || (ret && size < sizeof(*user)))
		return ret;
	if (ret)
		return put_user(GPUP2P_REASON_BAD_ARGUMENT, &user->reason) ?: ret;

	ret = op->handler(&call);
	arg.header.reason = ret ? call.why.reason : GPUP2P_REASON_NONE;
	if (copy_to_user(user, &arg, min(size, op->size)))
		ret = -EFAULT;

	if (call.made) {
		if (ret)
			gpup2p_pin_release(call.made, GPUP2P_RELEASE_IDLE);
		else
			gpup2p_pin_publish(call.made);
		gpup2p_pin_unref(call.made);
	}
	if (call.exported && ret) {
		put_unused_fd(call.exported_fd);
		fput(call.exported);
	} else if (call.exported) {
		fd_install(call.exported_fd, call.exported);
	}
	return ret;
}
