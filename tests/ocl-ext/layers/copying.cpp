// SPDX-License-Identifier: MIT
// A layer that behaves like rusticl on amdgpu: CL_MEM_USE_HOST_PTR uses anonymous memory in place,
// but silently copies a file mapping.
#include "layer.hpp"

#include <cstdint>
#include <fstream>
#include <sstream>

namespace {

bool is_file_backed(const void* memory) {
    const auto address = reinterpret_cast<std::uintptr_t>(memory);
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        std::uintptr_t start = 0;
        std::uintptr_t end = 0;
        char dash = 0;
        std::istringstream(line) >> std::hex >> start >> dash >> end;
        if (start <= address && address < end)
            return line.find('/') != std::string::npos;
    }
    return false;
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                     cl_int* error) {
    if ((flags & CL_MEM_USE_HOST_PTR) != 0 && is_file_backed(host))
        flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    return next.clCreateBuffer(context, flags, size, host, error);
}

} // namespace

void install(cl_icd_dispatch& table) { table.clCreateBuffer = create_buffer; }
