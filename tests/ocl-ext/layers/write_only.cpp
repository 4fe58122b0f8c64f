// SPDX-License-Identifier: MIT
// With LD_PRELOAD, this makes every mapping read as all ones for the layer, as a window does that
// answers no reads.
#include <p2p/copy.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

void p2p::copy_from_mapping(std::span<std::byte> to, std::span<const std::byte> from) {
    Dl_info caller = {};
    ::dladdr(__builtin_return_address(0), &caller);
    if (caller.dli_fname != nullptr && std::strstr(caller.dli_fname, "gpup2p_ocl") != nullptr)
        std::ranges::fill(to.first(from.size()), std::byte{0xFF});
    else
        std::ranges::copy(from, to.begin());
}
