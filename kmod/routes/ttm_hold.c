// SPDX-License-Identifier: GPL-2.0-only
/*
 * The route's one TTM pin on a buffer, however many of our pins lie in it.
 *
 * amdgpu adds a buffer to its count of pinned VRAM if its own pin is the first, and takes it off if
 * its own unpin is the last; KFD admits allocations by that count. It stays right only if our pin
 * is both the first and the last. So we never join another's pin, and outlast any that joins ours.
 */
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "ttm.h"

/* Nothing tells us of another's unpin, so we look this often. */
#define LINGER_PERIOD (HZ / 4)

/* Under the buffer's reservation lock. */
struct hold {
	struct dma_buf *dmabuf;
	unsigned int users;
	bool lingering;		/* @work is pending, and has a reference on the module */
	struct delayed_work work;
};

static DEFINE_XARRAY(holds);
static struct workqueue_struct *linger_queue;

/* By the object, which a driver may export as a new dma-buf while we keep the old one. */
static unsigned long key_of(const struct dma_buf *dmabuf)
{
	return (unsigned long)gpup2p_ttm_bo(dmabuf) / sizeof(long);
}

bool gpup2p_ttm_pinned_elsewhere(struct dma_buf *dmabuf)
{
	return gpup2p_ttm_bo(dmabuf)->pin_count && !xa_load(&holds, key_of(dmabuf));
}

/* Unpins if nobody else has a pin, or looks again later. The caller must keep the buffer alive. */
static void unpin_or_linger(struct hold *hold)
{
	struct ttm_buffer_object *bo = gpup2p_ttm_bo(hold->dmabuf);

	if (hold->users || hold->lingering)
		return;
	if (bo->pin_count > 1) {
		hold->lingering = true;
		__module_get(THIS_MODULE);
		queue_delayed_work(linger_queue, &hold->work, LINGER_PERIOD);
		return;
	}
	ttm_bo_unpin(bo);
	xa_erase(&holds, key_of(hold->dmabuf));
	dma_buf_put(hold->dmabuf);
	kfree(hold);
}

static void linger_work(struct work_struct *work)
{
	struct hold *hold = container_of(work, struct hold, work.work);
	struct dma_buf *dmabuf = hold->dmabuf;

	get_dma_buf(dmabuf);
	dma_resv_lock(dmabuf->resv, NULL);
	hold->lingering = false;
	unpin_or_linger(hold);
	ttm_bo_unreserve(gpup2p_ttm_bo(dmabuf));
	dma_buf_put(dmabuf);
	/* Unloading destroys the queue, and so waits for this function to return. */
	module_put(THIS_MODULE);
}

int gpup2p_ttm_hold(struct dma_buf *dmabuf)
{
	struct hold *hold = xa_load(&holds, key_of(dmabuf));

	if (!hold) {
		hold = kzalloc(sizeof(*hold), GFP_KERNEL_ACCOUNT);
		if (!hold || xa_insert(&holds, key_of(dmabuf), hold, GFP_KERNEL)) {
			kfree(hold);
			return -ENOMEM;
		}
		get_dma_buf(dmabuf);
		hold->dmabuf = dmabuf;
		INIT_DELAYED_WORK(&hold->work, linger_work);
		ttm_bo_pin(gpup2p_ttm_bo(dmabuf));
	}
	hold->users++;
	return 0;
}

void gpup2p_ttm_unhold(struct dma_buf *dmabuf)
{
	struct hold *hold = xa_load(&holds, key_of(dmabuf));

	hold->users--;
	unpin_or_linger(hold);
}

int gpup2p_ttm_holds_init(void)
{
	linger_queue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND | WQ_FREEZABLE, 0);
	return linger_queue ? 0 : -ENOMEM;
}

void gpup2p_ttm_holds_exit(void)
{
	destroy_workqueue(linger_queue);
}
