// SPDX-License-Identifier: GPL-2.0-only
/*
 * The amd_rdma route, through the interface that AMD's DKMS driver has for RDMA cards. Nothing
 * loads this module but root: that interface oopses on the address of an imported graphics buffer,
 * so any user of a peer could crash the machine.
 */
#include <linux/slab.h>

#include "route.h"

#include <drm/amd_rdma.h>

#if !defined(AMD_RDMA_MAJOR) || AMD_RDMA_MAJOR != 2
#error "only version 2 of amd_rdma maps for a given device"
#endif

static const struct amd_rdma_interface *rdma;

struct rdma_pin {
	struct amd_p2p_info *mapping;
	/*
	 * put_pages() unmaps and unpins at once, so this keeps the buffer pinned across the flush.
	 * The card is never told its address, which therefore never enters the IOTLB.
	 */
	struct amd_p2p_info *anchor;
};

/* The driver stores this and never calls it; a reference keeps the buffer until put_pages(). */
static void never_called(void *unused)
{
}

static int get_pages(const struct gpup2p_claim *claim, u64 length, struct amd_p2p_info **info,
		     struct gpup2p_refusal *why)
{
	/* A NULL pid means the caller. For an unknown address this returns 0, and sets nothing. */
	int ret = rdma->get_pages(claim->gpu_address, length, NULL, &claim->peer->dev, info,
				  never_called, NULL);

	if (!ret && *info)
		return 0;
	if (!ret || ret == -ESRCH || ret == -EINVAL || ret == -EFAULT)
		return gpup2p_refuse_with(why, GPUP2P_REASON_UNKNOWN_GPU_ADDRESS,
					  claim->gpu_address, 0);
	return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
}

static int rdma_accepts(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	return claim->gpu_address ? 0 : gpup2p_refuse(why, GPUP2P_REASON_NEEDS_GPU_ADDRESS);
}

static bool rdma_exports(const struct gpup2p_claim *claim, const struct pci_dev *pdev,
			 const struct pci_driver *driver)
{
	return !strcmp(driver->name, "amdgpu");
}

static int rdma_pin(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	struct rdma_pin *pin = kzalloc(sizeof(*pin), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!pin)
		return gpup2p_refuse(why, GPUP2P_REASON_NO_MEMORY);
	ret = get_pages(claim, claim->length, &pin->mapping, why);
	if (ret)
		goto err_free;
	ret = get_pages(claim, PAGE_SIZE, &pin->anchor, why);
	if (ret)
		goto err_put;

	claim->sgt = pin->mapping->pages;
	claim->sgt_offset = 0;
	claim->priv = pin;
	return 0;

err_put:
	rdma->put_pages(&pin->mapping);
err_free:
	kfree(pin);
	return ret;
}

static void rdma_unmap(struct gpup2p_claim *claim)
{
	struct rdma_pin *pin = claim->priv;

	rdma->put_pages(&pin->mapping);
	claim->sgt = NULL;
}

static void rdma_unpin(struct gpup2p_claim *claim)
{
	struct rdma_pin *pin = claim->priv;

	rdma->put_pages(&pin->anchor);
	kfree(pin);
}

static const struct gpup2p_route rdma_route = {
	.id = GPUP2P_ROUTE_AMD_RDMA,
	.owner = THIS_MODULE,
	.accepts = rdma_accepts,
	.exports = rdma_exports,
	.pin = rdma_pin,
	.unmap = rdma_unmap,
	.unpin = rdma_unpin,
};

static int __init gpup2p_amd_rdma_init(void)
{
	return amdkfd_query_rdma_interface(&rdma) ?: gpup2p_route_register(&rdma_route);
}

static void __exit gpup2p_amd_rdma_exit(void)
{
	gpup2p_route_unregister(&rdma_route);
}

module_init(gpup2p_amd_rdma_init);
module_exit(gpup2p_amd_rdma_exit);

MODULE_DESCRIPTION("gpup2p pin route for AMD's DKMS driver");
MODULE_LICENSE("GPL");
