// SPDX-License-Identifier: MIT
// Built without HIP's headers, so these lines stand for them.
#define __device__ __attribute__((device))
#define __threadfence_system() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "")

#include <p2p/mailbox_device.h>

__attribute__((global)) void echo(p2p_mailbox* box, unsigned value) {
    if (p2p_mailbox_wait(box, value, 1000000))
        p2p_mailbox_signal(box, value);
}

// Waits once and stores nothing before it reads, which tempts LLVM to use a scalar load.
__attribute__((global)) void take(p2p_mailbox* box, unsigned* to, unsigned long polls) {
    if (p2p_mailbox_wait(box, 1, polls))
        *to = box->data[0];
}
