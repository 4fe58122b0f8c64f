// SPDX-License-Identifier: MIT
#include <p2p/internal/gpu_calls.hpp>

namespace p2p::detail::gpu {

namespace {

LibraryNames libraries_of(GpuApi api) {
    if (api == GpuApi::cuda)
        return {"libcuda.so.1"};
    return {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"};
}

Calls bind_all(GpuApi api) {
    const bool is_hip = api == GpuApi::hip;
    if (!is_hip)
        load(api);
    void* const library = find_loaded(libraries_of(api));
    if (library == nullptr)
        throw Error(Reason::no_rocm, "this process has not loaded HIP", "link it with libamdhip64");
    Calls table;
#define BIND(member, hip, cuda, ...)                                                               \
    bind(table.member, library, is_hip ? #hip : #cuda, table.status_name.pointer);
    P2P_GPU_FUNCTIONS(BIND)
    return table;
}

} // namespace

bool is_loaded(GpuApi api) {
    // CUDA's runtime library loads the driver only when it is first used.
    return find_loaded(libraries_of(api)) != nullptr ||
           (api == GpuApi::cuda &&
            find_loaded({"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"}) != nullptr);
}

void load(GpuApi api) {
    const LibraryNames names = libraries_of(api);
    if (load_library(names) == nullptr)
        throw Error(Reason::runtime_failed, names.back() + " was not found",
                    api == GpuApi::hip ? "install ROCm" : "install NVIDIA's driver");
}

const Calls& calls(GpuApi api) {
    if (api == GpuApi::hip) {
        static const Calls hip = bind_all(api);
        return hip;
    }
    static const Calls cuda = bind_all(api);
    return cuda;
}

} // namespace p2p::detail::gpu
