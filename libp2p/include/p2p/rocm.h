/* SPDX-License-Identifier: MIT */
/**
 * @file
 * The C interface for sharing memory with HIP and HSA. The functions fail with `no_rocm` if the
 * process has not loaded the runtime. docs/memory.md is an introduction.
 */
#pragma once

#include <p2p/p2p.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Pins a range within one allocation from `hipMalloc()` or an HSA memory pool, which must outlive
 * the pin. It requires Linux 6.2 or amdgpu-dkms.
 * @param flags 0 or `P2P_PIN_SCATTERED`.
 */
P2P_API p2p_status p2p_rocm_pin(const p2p_peer* peer, const void* pointer, uint64_t size,
                                uint32_t flags, p2p_pin** pin);

/** Creates a marker with the count `start` in one aligned page of such an allocation. */
P2P_API p2p_status p2p_rocm_marker(const p2p_peer* peer, void* page, uint64_t start,
                                   p2p_marker** marker);

/**
 * Stores in `*pointer` the address through which GPU kernels reach a pin from `p2p_pin_vram()`. It
 * is valid until the pin is closed.
 */
P2P_API p2p_status p2p_rocm_device_pointer(p2p_pin* pin, void** pointer);

/**
 * Makes the card's data visible to the kernels that are launched next on `stream`, a `hipStream_t`.
 * Call it after the wait for the marker.
 * @param pointer Any device pointer of the GPU.
 */
P2P_API p2p_status p2p_rocm_acquire(const void* pointer, void* stream);

/**
 * Makes the results of finished kernels visible to the card.
 * @param pointer Any device pointer of the GPU.
 */
P2P_API p2p_status p2p_rocm_flush(const void* pointer);

#ifdef __cplusplus
}
#endif
