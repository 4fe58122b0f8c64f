// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps a single TTM pin, called a hold, on each buffer that contains any gpup2p pins.
 *
 * amdgpu adds a buffer to its total of pinned VRAM when its own pin is the first, and subtracts it
 * when its own unpin is the last. KFD uses that total to admit allocations. Our pin bypasses
 * amdgpu, so the total stays correct only if ours is both the first and the last. We therefore
 * never pin a buffer that someone else has already pinned, and we keep our pin until all later pins
 * are gone.
 */
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "ttm.h"

/* There is no notification when someone else unpins a buffer, so we poll with this period. */
#define LINGER_PERIOD (HZ / 4)

/* Protected by the buffer's reservation lock. */
struct hold {
	struct dma_buf *dmabuf;
	unsigned int users;
	bool lingering;		/* @work is pending, and holds a reference to the module */
	struct delayed_work work;
};

static DEFINE_XARRAY(holds);
static struct workqueue_struct *linger_queue;

/* The key is the TTM object, because a driver may export the same object as a second dma-buf. */
static unsigned long key_of(const struct dma_buf *dmabuf)
{
	return (unsigned long)gpup2p_ttm_bo(dmabuf) / sizeof(long);
}

bool gpup2p_ttm_pinned_elsewhere(struct dma_buf *dmabuf)
{
	return gpup2p_ttm_bo(dmabuf)->pin_count && !xa_load(&holds, key_of(dmabuf));
}

/*
 * Unpins an unused hold, or schedules a retry if someone else still has the buffer pinned. The
 * caller must hold its own reference to the buffer.
 */
static void unpin_or_linger(struct hold *hold)
{
	struct ttm_buffer_object *bo = gpup2p_ttm_bo(hold->dmabuf);

	if (hold->users || hold->lingering)
		return;
	/* Kept pins are freed while the module exits, which cannot wait for someone else. */
	if (bo->pin_count > 1 && try_module_get(THIS_MODULE)) {
		hold->lingering = true;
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
	/* This is safe: module exit destroys the workqueue, which waits for this function. */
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
