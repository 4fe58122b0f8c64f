// SPDX-License-Identifier: MIT
#include "runtime/runtime.hpp"

#include "runtime/opencl.hpp"

namespace p2p {

const char* StreamRing::device_source() {
    return
#include "stream_device.inc"
        ;
}

namespace detail {

const char* kernel_source() {
    return
#include "stream_device.inc"
#include "stream_kernels.inc"
        ;
}

std::shared_ptr<Runtime> Runtime::open(GpuStream stream) {
    switch (stream.api) {
    case GpuApi::hip:
        return open_hip(stream.handle);
    case GpuApi::cuda:
        return open_cuda(stream.handle);
    case GpuApi::opencl:
        return std::make_shared<OpenClRuntime>(stream.handle);
    }
    throw Error(Reason::bad_argument, "the stream's runtime is unknown", "use HIP, CUDA or OpenCL");
}

void Runtime::copy_aside(std::uint64_t /*device*/, std::span<std::byte> /*host*/, bool /*to_gpu*/) {
    throw Error(Reason::unsupported, "mirrored memory needs CUDA", "use VRAM or host memory");
}

GpuMemory holding(GpuMemory view, const Pin& pin) {
    // The second member is destroyed first.
    const auto both = std::make_shared<std::pair<std::shared_ptr<Object>, std::shared_ptr<void>>>(
        Access::shared_object(pin), view.handle);
    view.handle = {both, view.handle.get()};
    return view;
}

} // namespace detail
} // namespace p2p
