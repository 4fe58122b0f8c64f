// SPDX-License-Identifier: GPL-2.0-only
/* The registered routes, and the order in which they are tried. */
#include "core/peer/peer.h"
#include "core/pin/pin.h"

/*
 * The order for GPUP2P_ROUTE_AUTO. A route's ID is fixed by the ABI and implies no priority, so a
 * new route can be inserted anywhere.
 *
 * ttm comes before dmabuf, although it reaches behind the dma-buf, because it exposes less and
 * moves less. The core maps its pages, so an IOMMU limits the card to the requested range, whereas
 * an exporter maps the whole buffer, and keeps that mapping as a second address for the same pages.
 * ttm also pins a buffer where it is, or makes it contiguous, whereas dma_buf_pin() leaves the
 * placement to the exporter, and amdgpu may then move the buffer to system RAM for good.
 *
 * amd_rdma is last because its users can crash the kernel.
 */
const enum gpup2p_route_id gpup2p_route_order[] = {
	GPUP2P_ROUTE_TTM,
	GPUP2P_ROUTE_DMABUF,
	GPUP2P_ROUTE_AMD_RDMA,
};

static_assert(ARRAY_SIZE(gpup2p_route_order) == GPUP2P_ROUTE_COUNT);
static_assert(GPUP2P_ROUTE_COUNT < GPUP2P_ROUTE_SLOTS);

/* Indexed by ID. Protected by gpup2p_gate. */
static const struct gpup2p_route *routes[GPUP2P_ROUTE_COUNT + 1] = {
#ifdef GPUP2P_DMABUF_ROUTE
	[GPUP2P_ROUTE_DMABUF] = &gpup2p_dmabuf_route,
#endif
};

int gpup2p_route_register(const struct gpup2p_route *route)
{
	int ret = -EBUSY;

	down_write(&gpup2p_gate);
	if (!routes[route->id]) {
		routes[route->id] = route;
		ret = 0;
	}
	up_write(&gpup2p_gate);
	return ret;
}
EXPORT_SYMBOL_GPUP2P(gpup2p_route_register);

/* The route's module has no references, so its only pins are kept ones. */
void gpup2p_route_unregister(const struct gpup2p_route *route)
{
	struct gpup2p_peer *peer;

	down_write(&gpup2p_gate);
	routes[route->id] = NULL;
	up_write(&gpup2p_gate);
	gpup2p_for_each_peer(peer)
		gpup2p_reclaim_all(peer, &(struct gpup2p_need){ .route = route });
}
EXPORT_SYMBOL_GPUP2P(gpup2p_route_unregister);

/* Returns the route with a reference to its module, or NULL if that is not loaded. */
const struct gpup2p_route *gpup2p_route_get(enum gpup2p_route_id id)
{
	const struct gpup2p_route *route;

	down_read(&gpup2p_gate);
	route = routes[id];
	if (route && !try_module_get(route->owner))
		route = NULL;
	up_read(&gpup2p_gate);
	return route;
}

u32 gpup2p_routes_available(void)
{
	u32 id, mask = 0;

	lockdep_assert_held(&gpup2p_gate);
	for (id = 1; id <= GPUP2P_ROUTE_COUNT; id++) {
		if (routes[id] && (id != GPUP2P_ROUTE_DMABUF || IS_ENABLED(CONFIG_PCI_P2PDMA)))
			mask |= BIT(id);
	}
	return mask;
}
