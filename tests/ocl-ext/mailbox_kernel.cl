// SPDX-License-Identifier: MIT
// Waits once and stores nothing before it reads, which tempts LLVM to use a scalar load.
#include <p2p/mailbox_device.h>

kernel void take(global p2p_mailbox* box, global uint* to, ulong polls) {
    if (p2p_mailbox_wait(box, 1, polls))
        *to = box->data[0];
}
