// SPDX-License-Identifier: MIT
// Makes ROCm register host memory as if it had not been asked for coherence, so that the GPU's L2
// keeps its lines. INCOHERENT is the number of one such buffer, counted from 1, or is `all`.
#include "layer.hpp"

#include <atomic>
#include <string>

namespace {

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                     cl_int* error) {
    static std::atomic<unsigned> count = 0;
    const char* setting = std::getenv("INCOHERENT");
    const std::string chosen = setting != nullptr ? setting : "";
    if ((flags & CL_MEM_SVM_ATOMICS) != 0 && (chosen == "all" || chosen == std::to_string(++count)))
        flags &= ~cl_mem_flags{CL_MEM_SVM_ATOMICS};
    return next.clCreateBuffer(context, flags, size, host, error);
}

} // namespace

void install(cl_icd_dispatch& table) { table.clCreateBuffer = create_buffer; }
