// SPDX-License-Identifier: GPL-2.0-only
/*
 * Windows: the ranges of the card's own BARs that user space may map. A BAR can contain the card's
 * DMA registers, and access to those is equivalent to root access. Users may therefore map only the
 * ranges that the card's driver or root has declared.
 */
#include <linux/io.h>
#include <linux/security.h>

#include "core/peer/peer.h"
#include "core/pin/pin.h"
#include "core/uapi/uapi.h"

bool gpup2p_window_is_valid(struct pci_dev *pdev, const struct gpup2p_window *window)
{
	struct gpup2p_segment bar = {};

	if (window->reserved || window->bar >= PCI_STD_NUM_BARS ||
	    !(pci_resource_flags(pdev, window->bar) & IORESOURCE_MEM) ||
	    pci_resource_flags(pdev, window->bar) & IORESOURCE_UNSET)
		return false;
	bar.length = pci_resource_len(pdev, window->bar);
	return window->length && PAGE_ALIGNED(window->offset | window->length) &&
	       gpup2p_range_within(&bar, window->offset, window->length);
}

static const struct gpup2p_declared_window *find_window(const struct gpup2p_peer *peer, u64 address,
							u64 length)
{
	u32 i;

	for (i = 0; i < peer->window_count; i++) {
		if (gpup2p_range_within(&peer->windows[i].range, address, length))
			return &peer->windows[i];
	}
	return NULL;
}

/*
 * Adds all of @windows, or none. The caller has validated them. A range that an existing window
 * already covers does not use an entry.
 */
int gpup2p_windows_declare(struct gpup2p_peer *peer, const struct gpup2p_window *windows, u32 count,
			   bool by_root)
{
	u32 i, before;
	int ret = 0;

	mutex_lock(&peer->lock);
	before = peer->window_count;
	for (i = 0; i < count; i++) {
		u64 address = pci_resource_start(peer->pdev, windows[i].bar) + windows[i].offset;

		if (find_window(peer, address, windows[i].length))
			continue;
		if (peer->window_count == GPUP2P_MAX_WINDOWS) {
			peer->window_count = before;
			ret = -ENOSPC;
			break;
		}
		peer->windows[peer->window_count++] = (struct gpup2p_declared_window){
			{ address, windows[i].length }, by_root
		};
	}
	mutex_unlock(&peer->lock);
	return ret;
}

/* Removes the windows that root declared. */
void gpup2p_windows_withdraw(struct gpup2p_peer *peer)
{
	u32 i, kept = 0;

	mutex_lock(&peer->lock);
	for (i = 0; i < peer->window_count; i++) {
		if (!peer->windows[i].by_root)
			peer->windows[kept++] = peer->windows[i];
	}
	peer->window_count = kept;
	mutex_unlock(&peer->lock);
}

static void window_free(struct gpup2p_pin *pin)
{
	iounmap(pin->window);
}

static const struct gpup2p_backing window_backing = {
	.free = window_free,
};

static int fill_window(struct gpup2p_pin *pin, struct gpup2p_call *call)
{
	const struct gpup2p_open_window *arg = call->arg;
	const struct gpup2p_declared_window *window;
	u64 start = arg->address & PAGE_MASK, length = pin->claim.length;
	bool by_root;

	mutex_lock(&pin->peer->lock);
	window = find_window(pin->peer, start, length);
	by_root = window && window->by_root;
	mutex_unlock(&pin->peer->lock);
	if (!window)
		return gpup2p_refuse_with(&call->why, GPUP2P_REASON_NO_WINDOW, arg->address, 0);
	if (by_root && security_locked_down(LOCKDOWN_PCI_ACCESS))
		return gpup2p_refuse(&call->why, GPUP2P_REASON_LOCKDOWN);

	if (gpup2p_ranges_add(&pin->claim.phys, start, length) ||
	    gpup2p_ranges_add(&pin->bus, start, length))
		return gpup2p_refuse(&call->why, GPUP2P_REASON_NO_MEMORY);
	/* This is never accessed. It reserves the memory type that x86 applies to user mappings. */
	pin->window = pin->caching == GPUP2P_CACHING_UNCACHED ? ioremap(start, length) :
								ioremap_wc(start, length);
	if (!pin->window)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_NO_MEMORY);
	pin->backing = &window_backing;
	return 0;
}

static int open_window(struct gpup2p_call *call)
{
	const struct gpup2p_open_window *arg = call->arg;
	struct gpup2p_pin *pin;

	if (arg->caching != GPUP2P_CACHING_WRITE_COMBINED &&
	    arg->caching != GPUP2P_CACHING_UNCACHED)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_BAD_ARGUMENT);
	pin = gpup2p_pin_alloc(call, GPUP2P_PLACEMENT_WINDOW, 0, arg->address, arg->length);
	if (IS_ERR(pin))
		return PTR_ERR(pin);
	pin->caching = arg->caching;
	return gpup2p_pin_make(pin, call, fill_window);
}

int gpup2p_ioctl_open_window(struct gpup2p_call *call)
{
	struct gpup2p_open_window *arg = call->arg;
	int ret = open_window(call);

	arg->handle = ret ? 0 : call->made->handle;
	arg->refusal = call->why;
	return ret;
}
