// SPDX-License-Identifier: MIT
#include "storage/storage.hpp"

namespace ocl {

Allocation allocate_rocm(const Request& /*request*/) {
    throw p2p::Error(p2p::Reason::unsupported, "this build cannot pin ROCm's buffers");
}

} // namespace ocl
