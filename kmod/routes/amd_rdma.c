// SPDX-License-Identifier: GPL-2.0-only
/*
 * The amd_rdma route, which uses the interface that AMD's DKMS driver provides for RDMA cards.
 * That interface oopses when given the address of an imported graphics buffer, so any user of this
 * route can crash the machine. The module is therefore never loaded automatically.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/dma-mapping.h>
#include <linux/platform_device.h>

#include "route.h"

#include <drm/amd_rdma.h>

#if !defined(AMD_RDMA_MAJOR) || AMD_RDMA_MAJOR != 2
#error "only version 2 of amd_rdma maps for a given device"
#endif

static int group = -1;
module_param(group, int, 0644);
MODULE_PARM_DESC(group, "GID of the group that may use this route besides root (default: all)");

static const struct amd_rdma_interface *rdma;

/*
 * put_pages() unmaps and unpins in one step, so the IOTLB cannot be flushed in between. The driver
 * is therefore asked to map the buffer for this proxy device, which is not behind an IOMMU. That
 * yields physical addresses, which the core then maps for the card.
 */
static struct platform_device *proxy;

/* The driver stores this callback but never calls it: it holds the buffer until put_pages(). */
static void never_called(void *unused)
{
}

static int get_pages(const struct gpup2p_claim *claim, u64 length, struct amd_p2p_info **info,
		     struct gpup2p_refusal *why)
{
	/* A NULL pid means the caller. An unknown address returns 0 without setting *info. */
	int ret = rdma->get_pages(claim->gpu_address, length, NULL, &proxy->dev, info,
				  never_called, NULL);

	if (!ret && *info)
		return 0;
	if (!ret || ret == -ESRCH || ret == -EINVAL || ret == -EFAULT)
		return gpup2p_refuse_with(why, GPUP2P_REASON_UNKNOWN_GPU_ADDRESS,
					  claim->gpu_address, 0);
	return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
}

static bool is_allowed(void)
{
	int id = READ_ONCE(group);

	return id == -1 || in_egroup_p(make_kgid(&init_user_ns, id)) ||
	       ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

static int rdma_accepts(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	if (!claim->gpu_address)
		return gpup2p_refuse(why, GPUP2P_REASON_NEEDS_GPU_ADDRESS);
	return is_allowed() ? 0 : gpup2p_refuse(why, GPUP2P_REASON_ROUTE_FORBIDDEN);
}

static bool rdma_exports(const struct gpup2p_claim *claim, const struct pci_dev *pdev,
			 const struct pci_driver *driver)
{
	const struct gpup2p_gpu_driver *known = gpup2p_gpu_driver_find(driver->name);

	return known && known->has_amd_rdma;
}

static int rdma_pin(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	struct amd_p2p_info *first = NULL, *all = NULL;
	int ret;

	/*
	 * The driver selects any buffer that overlaps the range, and loops forever if the range
	 * starts before that buffer. Try the first page alone, because a single page can overlap a
	 * buffer only by being inside it.
	 */
	ret = get_pages(claim, PAGE_SIZE, &first, why);
	if (ret)
		return ret;
	ret = get_pages(claim, claim->length, &all, why);
	rdma->put_pages(&first);
	if (ret)
		return ret;

	ret = gpup2p_ranges_from_sgt(&claim->phys, all->pages, 0, claim->length);
	if (ret) {
		rdma->put_pages(&all);
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
	}
	claim->priv = all;
	return 0;
}

static void rdma_unpin(struct gpup2p_claim *claim)
{
	struct amd_p2p_info *all = claim->priv;

	rdma->put_pages(&all);
}

static const struct gpup2p_route rdma_route = {
	.id = GPUP2P_ROUTE_AMD_RDMA,
	.owner = THIS_MODULE,
	.accepts = rdma_accepts,
	.exports = rdma_exports,
	.pin = rdma_pin,
	.unpin = rdma_unpin,
};

static int __init gpup2p_amd_rdma_init(void)
{
	const struct platform_device_info info = {
		.name = KBUILD_MODNAME,
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = DMA_BIT_MASK(64),
	};
	int ret = amdkfd_query_rdma_interface(&rdma);

	if (ret)
		return ret;
	proxy = platform_device_register_full(&info);
	if (IS_ERR(proxy))
		return PTR_ERR(proxy);
	dma_set_max_seg_size(&proxy->dev, UINT_MAX);
	ret = gpup2p_route_register(&rdma_route);
	if (ret)
		platform_device_unregister(proxy);
	return ret;
}

static void __exit gpup2p_amd_rdma_exit(void)
{
	gpup2p_route_unregister(&rdma_route);
	platform_device_unregister(proxy);
}

module_init(gpup2p_amd_rdma_init);
module_exit(gpup2p_amd_rdma_exit);

MODULE_DESCRIPTION("gpup2p route for AMD's DKMS driver");
MODULE_LICENSE("GPL");
MODULE_VERSION(GPUP2P_MODULE_VERSION);
GPUP2P_IMPORT_NS(GPUP2P_INTERNAL);
