// SPDX-License-Identifier: MIT
// The entry points of a test layer, which is loaded underneath gpup2p's layer and makes PoCL behave
// like another runtime. Include this in the layer's only source file, and define install() there.
#pragma once

#pragma GCC visibility push(default)
#include <CL/cl_layer.h>
#pragma GCC visibility pop

#include <algorithm>
#include <cstring>

inline cl_icd_dispatch next;

/// Replaces some entries of `table`, which starts as a copy of `next`.
void install(cl_icd_dispatch& table);

// NOLINTBEGIN(misc-definitions-in-headers): one file of each layer includes this
cl_int clGetLayerInfo(cl_layer_info name, size_t room, void* to, size_t* size_to) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (to && room < sizeof version))
        return CL_INVALID_VALUE;
    if (to)
        std::memcpy(to, &version, sizeof version);
    if (size_to)
        *size_to = sizeof version;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch* target, cl_uint* count_to,
                   const cl_icd_dispatch** table_to) {
    static cl_icd_dispatch table;
    *count_to = std::min<cl_uint>(count, sizeof next / sizeof(void*));
    std::memcpy(&next, target, *count_to * sizeof(void*));
    table = next;
    install(table);
    *table_to = &table;
    return CL_SUCCESS;
}
// NOLINTEND(misc-definitions-in-headers)
