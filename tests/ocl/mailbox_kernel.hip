// SPDX-License-Identifier: MIT
// Built without HIP's headers, so these lines stand for them.
#define __device__ __attribute__((device))
#define __threadfence_system() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "")

#include <p2p/mailbox_device.h>

__attribute__((global)) void echo(p2p_mailbox* box, unsigned value) {
    if (p2p_mailbox_wait(box, value, 1000000))
        p2p_mailbox_signal(box, value);
}
