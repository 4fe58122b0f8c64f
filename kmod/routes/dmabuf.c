// SPDX-License-Identifier: GPL-2.0-only
/* The dmabuf route, which pins a dynamic peer-to-peer attachment that the exporter can revoke. */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>

#include <drm/drm_device.h>
#include <drm/drm_gem.h>

#include "core/pin/pin.h"

/*
 * Called with the reservation lock held, which also protects claim->sgt. amdgpu calls this from
 * within dma_buf_pin() if pinning moves the buffer. That call is ignored, because nothing is mapped
 * yet.
 */
static void dmabuf_invalidate(struct dma_buf_attachment *attachment)
{
	struct gpup2p_claim *claim = attachment->importer_priv;

	if (claim->sgt)
		gpup2p_claim_invalidate(claim);
}

static const struct dma_buf_attach_ops attach_ops = {
	.allow_peer2peer = true,
#ifdef HAVE_INVALIDATE_MAPPINGS
	.invalidate_mappings = dmabuf_invalidate,
#else
	.move_notify = dmabuf_invalidate,
#endif
};

/* Every DRM driver exports with the name "drm", and with the GEM object as private data. */
static bool is_gem_on_pci(const struct dma_buf *dmabuf)
{
	const struct drm_gem_object *gem = dmabuf->priv;

	return !strcmp(dmabuf->exp_name, "drm") && dev_is_pci(gem->dev->dev);
}

static int dmabuf_accepts(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	if (!claim->dmabuf)
		return gpup2p_refuse(why, GPUP2P_REASON_NEEDS_DMABUF);
	if (!IS_ENABLED(CONFIG_PCI_P2PDMA))
		return gpup2p_refuse(why, GPUP2P_REASON_NO_P2PDMA);
	return 0;
}

/*
 * A dma-buf identifies only its exporter's module, not its device. vfio is matched by name, because
 * the module that exports its dma-bufs is not that of the PCI driver.
 */
static bool dmabuf_exports(const struct gpup2p_claim *claim, const struct pci_dev *pdev,
			   const struct pci_driver *driver)
{
	const struct dma_buf *dmabuf = claim->dmabuf;

	if (strstr(dmabuf->exp_name, "vfio"))
		return strstr(driver->name, "vfio");
	return driver->driver.owner == dmabuf->owner &&
	       (dmabuf->owner || pdev->class >> 16 == PCI_BASE_CLASS_DISPLAY);
}

/* An exporter returns -ENODEV for a buffer that it has revoked. */
static int refuse(struct gpup2p_refusal *why, int error, enum gpup2p_reason otherwise)
{
	if (error == -ENODEV)
		return gpup2p_refuse(why, GPUP2P_REASON_REVOKED);
	return gpup2p_refuse_errno(why, error, otherwise);
}

static int pin_and_map(struct gpup2p_claim *claim, struct dma_buf_attachment *attachment,
		       struct gpup2p_refusal *why)
{
	struct sg_table *sgt;
	int ret;

	ret = dma_buf_pin(attachment);
	if (ret == -ENOMEM)
		return gpup2p_refuse(why, GPUP2P_REASON_VRAM_FULL);
	if (ret)
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);

	sgt = dma_buf_map_attachment(attachment, DMA_BIDIRECTIONAL);
	if (IS_ERR(sgt)) {
		dma_buf_unpin(attachment);
		return refuse(why, PTR_ERR(sgt), GPUP2P_REASON_MAP_REFUSED);
	}
	claim->sgt = sgt;
	claim->sgt_offset = claim->offset;
	claim->priv = attachment;
	return 0;
}

static void dmabuf_unmap(struct gpup2p_claim *claim)
{
	dma_resv_lock(claim->dmabuf->resv, NULL);
	dma_buf_unmap_attachment(claim->priv, claim->sgt, DMA_BIDIRECTIONAL);
	claim->sgt = NULL;
	dma_resv_unlock(claim->dmabuf->resv);
}

static void dmabuf_unpin(struct gpup2p_claim *claim)
{
	dma_resv_lock(claim->dmabuf->resv, NULL);
	dma_buf_unpin(claim->priv);
	dma_resv_unlock(claim->dmabuf->resv);
	dma_buf_detach(claim->dmabuf, claim->priv);
}

static int dmabuf_pin(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	struct dma_buf *dmabuf = claim->dmabuf;
	struct dma_buf_attachment *attachment;
	int ret;

	/* Resume the GPU first: amdgpu clears peer2peer on attach if the GPU is suspended. */
	ret = is_gem_on_pci(dmabuf) ? gpup2p_claim_gem_gpu(claim, why) : 0;
	if (ret)
		return ret;

	attachment = dma_buf_dynamic_attach(dmabuf, &claim->peer->dev, &attach_ops, claim);
	if (IS_ERR(attachment))
		return refuse(why, PTR_ERR(attachment), GPUP2P_REASON_EXPORTER_FAILED);

	/* In the first two cases, pinning could move the buffer to system RAM irreversibly. */
	if (!attachment->peer2peer) {
		ret = gpup2p_refuse(why, GPUP2P_REASON_PEER2PEER_CLEARED);
	} else if (gpup2p_exporter_may_move(dmabuf->owner) &&
		   !(claim->flags & GPUP2P_PIN_MAY_MOVE)) {
		ret = gpup2p_refuse(why, GPUP2P_REASON_MAY_MOVE);
	} else if (dma_resv_lock_interruptible(dmabuf->resv, NULL)) {
		ret = gpup2p_refuse(why, GPUP2P_REASON_INTERRUPTED);
	} else {
		ret = pin_and_map(claim, attachment, why);
		dma_resv_unlock(dmabuf->resv);
	}
	if (ret) {
		dma_buf_detach(dmabuf, attachment);
		return ret;
	}

	ret = gpup2p_claim_wait_moves(claim, why);
	if (ret) {
		dmabuf_unmap(claim);
		dmabuf_unpin(claim);
	}
	return ret;
}

const struct gpup2p_route gpup2p_dmabuf_route = {
	.id = GPUP2P_ROUTE_DMABUF,
	.accepts = dmabuf_accepts,
	.exports = dmabuf_exports,
	.pin = dmabuf_pin,
	.unmap = dmabuf_unmap,
	.unpin = dmabuf_unpin,
};
