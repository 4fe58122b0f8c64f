/* SPDX-License-Identifier: GPL-2.0-only */
/* Private declarations of the ttm route. Callers must hold the buffer's reservation lock. */
#ifndef GPUP2P_TTM_H
#define GPUP2P_TTM_H

#include <linux/dma-buf.h>

#include "route.h"

#ifdef HAVE_TTM_BO_H
#include <drm/ttm/ttm_bo.h>
#else
#include <drm/ttm/ttm_bo_driver.h>
#endif

/* Valid only for a buffer that ttm_accepts() has accepted. */
static inline struct ttm_buffer_object *gpup2p_ttm_bo(const struct dma_buf *dmabuf)
{
	return container_of(dmabuf->priv, struct ttm_buffer_object, base);
}

/* ttm_place.c: moves the buffer if that is necessary and allowed, and fills in claim->phys. */
int gpup2p_ttm_place(struct gpup2p_claim *claim, struct gpup2p_refusal *why);

/* ttm_hold.c */
bool gpup2p_ttm_pinned_elsewhere(struct dma_buf *dmabuf);
int gpup2p_ttm_hold(struct dma_buf *dmabuf);
void gpup2p_ttm_unhold(struct dma_buf *dmabuf);

/* These two need no lock. */
int gpup2p_ttm_holds_init(void);
void gpup2p_ttm_holds_exit(void);

#endif
