// SPDX-License-Identifier: MIT
#include "runtime/runtime.hpp"

#include "memory/vram.hpp"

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
#ifdef P2P_HAS_OPENCL
        return open_opencl(stream.handle);
#else
        throw Error(Reason::unsupported, "this libp2p was built without OpenCL's headers",
                    "install them, and build it again");
#endif
    }
    throw Error(Reason::bad_argument, "the stream's runtime is unknown", "use HIP, CUDA or OpenCL");
}

Shared<Pin> Runtime::slot(const Peer& peer, StreamMemory memory, std::uint64_t size) {
    if (memory == StreamMemory::mirrored && !is_software(peer))
        throw Error(Reason::unsupported, "mirrored memory needs the software peer",
                    "use VRAM or host memory");
    Shared<Pin> slot =
        share(peer, {round_up(size, page_size), is_software(peer) ? StreamMemory::host : memory});
    if (memory == StreamMemory::mirrored)
        slot.gpu = mirror(slot.card);
    return slot;
}

Shared<Marker> Runtime::marker(const Peer& peer, StreamMemory memory, std::uint64_t start,
                               bool polled) {
    Shared<Pin> page =
        share(peer, {page_size, is_software(peer) ? StreamMemory::host : memory, true, polled});
    return {Access::marker(std::move(page.card), start), std::move(page.gpu)};
}

GpuMemory Runtime::mirror(const Pin& /*slot*/) {
    throw Error(Reason::unsupported, "mirrored memory needs CUDA", "use VRAM or host memory");
}

Shared<Pin> pin_polled_page(const Peer& peer, const std::shared_ptr<void>& page) {
    Pin pin = pin_rocm(peer, page.get(), {.size = page_size, .marker = true});
    Access::object(pin).backing = page;
    return {std::move(pin), {page, {}, reinterpret_cast<std::uintptr_t>(page.get())}};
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
