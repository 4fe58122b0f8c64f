// SPDX-License-Identifier: GPL-2.0-only
/* Per-user limits on pins and pinned memory, summed over all cards. They also apply to root. */
#include <linux/dma-buf.h>
#include <linux/slab.h>

#include "core/pin/pin.h"

static unsigned int max_vram_mb = 16384;
module_param(max_vram_mb, uint, 0644);
MODULE_PARM_DESC(max_vram_mb, "MiB of VRAM that one user may pin (default 16384)");

static unsigned int max_host_mb = 1024;
module_param(max_host_mb, uint, 0644);
MODULE_PARM_DESC(max_host_mb, "MiB of host memory that one user may allocate (default 1024)");

static unsigned int max_pins = 4096;
module_param(max_pins, uint, 0644);
MODULE_PARM_DESC(max_pins, "Limit on one user's pins, markers and windows (default 4096)");

struct gpup2p_account {
	struct list_head node;
	kuid_t uid;
	u32 pins;
	u32 dependencies;
	u64 bytes[GPUP2P_PLACEMENT_WINDOW + 1];
	/*
	 * The number of pins in each dma-buf. Pinning any part of a dma-buf pins all of it, so its
	 * full size is charged, and only once.
	 */
	struct xarray buffers;
};

static DEFINE_MUTEX(accounts_lock);
static LIST_HEAD(accounts);

static unsigned long buffer_key(const struct gpup2p_pin *pin)
{
	return (unsigned long)pin->claim.dmabuf / sizeof(long);
}

static unsigned long buffer_users(struct gpup2p_account *account, const struct gpup2p_pin *pin)
{
	return pin->claim.dmabuf ? xa_to_value(xa_load(&account->buffers, buffer_key(pin))) : 0;
}

static int set_buffer_users(struct gpup2p_account *account, const struct gpup2p_pin *pin,
			    unsigned long users)
{
	if (!pin->claim.dmabuf)
		return 0;
	return xa_err(xa_store(&account->buffers, buffer_key(pin),
			       users ? xa_mk_value(users) : NULL, GFP_KERNEL));
}

static struct gpup2p_account *account_of(kuid_t uid)
{
	struct gpup2p_account *account;

	list_for_each_entry(account, &accounts, node) {
		if (uid_eq(account->uid, uid))
			return account;
	}
	account = kzalloc(sizeof(*account), GFP_KERNEL);
	if (account) {
		account->uid = uid;
		xa_init(&account->buffers);
		list_add(&account->node, &accounts);
	}
	return account;
}

static void free_if_unused(struct gpup2p_account *account)
{
	if (account->pins)
		return;
	list_del(&account->node);
	xa_destroy(&account->buffers);
	kfree(account);
}

static int charge(struct gpup2p_account *account, struct gpup2p_pin *pin,
		  struct gpup2p_refusal *why)
{
	u64 bytes = pin->claim.dmabuf ? pin->claim.dmabuf->size : pin->claim.length;
	unsigned long users = buffer_users(account, pin);
	u64 total = account->bytes[pin->placement] + (users ? 0 : bytes);
	u64 vram_limit = (u64)READ_ONCE(max_vram_mb) << 20;
	u64 host_limit = (u64)READ_ONCE(max_host_mb) << 20;
	u32 pin_limit = READ_ONCE(max_pins);

	if (account->pins >= pin_limit)
		return gpup2p_refuse_with(why, GPUP2P_REASON_OBJECT_LIMIT, account->pins + 1,
					  pin_limit);
	if (pin->placement == GPUP2P_PLACEMENT_VRAM && total > vram_limit)
		return gpup2p_refuse_with(why, GPUP2P_REASON_BYTE_LIMIT, total, vram_limit);
	if (pin->placement == GPUP2P_PLACEMENT_HOST && total > host_limit)
		return gpup2p_refuse_with(why, GPUP2P_REASON_HOST_LIMIT, total, host_limit);
	if (set_buffer_users(account, pin, users + 1))
		return gpup2p_refuse(why, GPUP2P_REASON_NO_MEMORY);

	account->pins++;
	account->bytes[pin->placement] = total;
	pin->account = account;
	pin->charged = bytes;
	return 0;
}

int gpup2p_account_charge(struct gpup2p_pin *pin, struct gpup2p_refusal *why)
{
	struct gpup2p_account *account;
	int ret;

	mutex_lock(&accounts_lock);
	account = account_of(pin->creator.uid);
	if (account) {
		ret = charge(account, pin, why);
		free_if_unused(account);
	} else {
		ret = gpup2p_refuse(why, GPUP2P_REASON_NO_MEMORY);
	}
	mutex_unlock(&accounts_lock);
	return ret;
}

/* Call when the memory is unpinned, before the pin drops its reference to the dma-buf. */
void gpup2p_account_uncharge_bytes(struct gpup2p_pin *pin)
{
	unsigned long users;

	if (!pin->charged)
		return;
	mutex_lock(&accounts_lock);
	users = buffer_users(pin->account, pin);
	/* Changing an entry allocates nothing, so this cannot fail. */
	set_buffer_users(pin->account, pin, users - 1);
	if (users <= 1)
		pin->account->bytes[pin->placement] -= pin->charged;
	pin->charged = 0;
	mutex_unlock(&accounts_lock);
}

/*
 * Call once the pin is both released and retired. A revoked pin counts toward max_pins until its
 * owner releases it.
 */
void gpup2p_account_put(struct gpup2p_pin *pin)
{
	if (!pin->account)
		return;
	mutex_lock(&accounts_lock);
	pin->account->pins--;
	free_if_unused(pin->account);
	pin->account = NULL;
	mutex_unlock(&accounts_lock);
}

/* A pin normally has one dependent marker, so this limit only keeps memory use bounded. */
int gpup2p_account_add_dependency(struct gpup2p_pin *marker, struct gpup2p_refusal *why)
{
	bool allowed;

	mutex_lock(&accounts_lock);
	allowed = marker->account->dependencies < 4ULL * READ_ONCE(max_pins);
	marker->account->dependencies += allowed;
	mutex_unlock(&accounts_lock);
	return allowed ? 0 : gpup2p_refuse(why, GPUP2P_REASON_OBJECT_LIMIT);
}

void gpup2p_account_remove_dependency(struct gpup2p_pin *marker)
{
	mutex_lock(&accounts_lock);
	marker->account->dependencies--;
	mutex_unlock(&accounts_lock);
}
