// SPDX-License-Identifier: MIT
#include "rocm/allocate.hpp"

namespace p2p::detail {

GpuBuffer allocate_through_hsa(const Gpu& /*gpu*/, std::uint64_t /*size*/) {
    throw Error(Reason::no_rocm, "this build cannot allocate through ROCm");
}

} // namespace p2p::detail
