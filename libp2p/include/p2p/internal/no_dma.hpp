// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/export.h>

namespace p2p::detail::kernel {

/// Does for the peers that this process opens from now on what GPUP2P_NO_DMA=1 does, and unlike the
/// variable is not passed on to the programs that it runs. It covers the OpenCL layer's pins too.
P2P_API void promise_no_dma(bool promised = true);

} // namespace p2p::detail::kernel
