// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ttm route, for kernels on which dma_buf_pin() always moves a buffer to system RAM. It
 * bypasses the dma-buf interface and pins the exporter's TTM buffer object directly. It therefore
 * accepts only buffers of in-tree drivers that are known to embed their GEM objects in one; see
 * core/pin/gpu_drivers.c.
 */
#include <drm/drm_device.h>
#include <drm/drm_drv.h>
#include <drm/drm_gem.h>
#include <drm/drm_prime.h>

#include "ttm.h"

static bool embeds_ttm(const char *name)
{
	const struct gpup2p_gpu_driver *known = gpup2p_gpu_driver_find(name);

	return known && known->embeds_ttm;
}

static int ttm_accepts(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	const struct dma_buf *dmabuf = claim->dmabuf;
	const struct drm_gem_object *gem;

	if (!dmabuf)
		return gpup2p_refuse(why, GPUP2P_REASON_NEEDS_DMABUF);
	if (dmabuf->owner && !embeds_ttm(dmabuf->owner->name))
		return gpup2p_refuse(why, GPUP2P_REASON_FOREIGN_EXPORTER);
	/* AMD's DKMS driver is also named amdgpu, but it has its own copy of TTM. */
	if (dmabuf->owner && test_bit(TAINT_OOT_MODULE, &dmabuf->owner->taints))
		return gpup2p_refuse(why, GPUP2P_REASON_OUT_OF_TREE_DRIVER);
	if (dmabuf->ops->release != drm_gem_dmabuf_release)
		return gpup2p_refuse(why, GPUP2P_REASON_FOREIGN_EXPORTER);

	gem = dmabuf->priv;
	if (!embeds_ttm(gem->dev->driver->name) || !dev_is_pci(gem->dev->dev))
		return gpup2p_refuse(why, GPUP2P_REASON_FOREIGN_EXPORTER);
	if (gem->import_attach || gpup2p_ttm_bo(dmabuf)->type != ttm_bo_type_device)
		return gpup2p_refuse(why, GPUP2P_REASON_BUFFER_KIND);
	return 0;
}

static int pin_reserved(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	int ret;

	if (gpup2p_ttm_pinned_elsewhere(claim->dmabuf))
		return gpup2p_refuse(why, GPUP2P_REASON_PINNED_ELSEWHERE);
	ret = gpup2p_ttm_place(claim, why);
	if (!ret && gpup2p_ttm_hold(claim->dmabuf))
		return gpup2p_refuse(why, GPUP2P_REASON_NO_MEMORY);
	return ret;
}

static void ttm_unpin(struct gpup2p_claim *claim)
{
	dma_resv_lock(claim->dmabuf->resv, NULL);
	gpup2p_ttm_unhold(claim->dmabuf);
	ttm_bo_unreserve(gpup2p_ttm_bo(claim->dmabuf));
}

static int ttm_pin(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	struct ttm_buffer_object *bo = gpup2p_ttm_bo(claim->dmabuf);
	int ret;

	ret = gpup2p_claim_gem_gpu(claim, why);
	if (ret)
		return ret;
	ret = ttm_bo_reserve(bo, true, false, NULL);
	if (ret)
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
	ret = pin_reserved(claim, why);
	ttm_bo_unreserve(bo);
	if (ret)
		return ret;
	ret = gpup2p_claim_wait_moves(claim, why);
	if (ret)
		ttm_unpin(claim);
	return ret;
}

static const struct gpup2p_route ttm_route = {
	.id = GPUP2P_ROUTE_TTM,
	.owner = THIS_MODULE,
	.accepts = ttm_accepts,
	.pin = ttm_pin,
	.unpin = ttm_unpin,
};

static int __init gpup2p_ttm_init(void)
{
	int ret = gpup2p_ttm_holds_init();

	if (ret)
		return ret;
	ret = gpup2p_route_register(&ttm_route);
	if (ret)
		gpup2p_ttm_holds_exit();
	return ret;
}

static void __exit gpup2p_ttm_exit(void)
{
	gpup2p_route_unregister(&ttm_route);
	gpup2p_ttm_holds_exit();
}

module_init(gpup2p_ttm_init);
module_exit(gpup2p_ttm_exit);

MODULE_DESCRIPTION("gpup2p route for in-tree TTM drivers");
MODULE_LICENSE("GPL");
MODULE_VERSION(GPUP2P_MODULE_VERSION);
GPUP2P_IMPORT_NS(GPUP2P_INTERNAL);
GPUP2P_IMPORT_NS(DMA_BUF);
