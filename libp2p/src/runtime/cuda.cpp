// SPDX-License-Identifier: MIT
#include "link/software/bus.hpp"
#include "runtime/module_runtime.hpp"

namespace p2p::detail {

namespace {

class CudaRuntime final : public ModuleRuntime {
public:
    explicit CudaRuntime(void* stream) : ModuleRuntime({GpuApi::cuda, stream}) {
        // Graphs can contain programmatic dependent launches since CUDA 12.3.
        int version = 0;
        calls_.version(&version);
        overlaps_ = version >= 12030 && device_.capability() >= 90;
    }

private:
    Shared<Pin> share(const Peer& peer, const ShareRequest& request) override {
        if (request.memory == StreamMemory::vram)
            throw Error(Reason::unsupported, "gpup2p cannot pin the VRAM of an NVIDIA GPU",
                        "ask for host memory");
        return share_host(peer, request);
    }

    GpuMemory mirror(const Pin& slot) override {
        if (!copies_)
            copies_ =
                device_.make(calls_.destroy_stream, calls_.create_stream, gpu::stream_non_blocking);
        const std::span<std::byte> host = slot.map();
        GpuMemory memory = allocate_device(host.size());
        const auto copy = [device = device_, stream = copies_, base = memory.handle,
                           host](std::span<std::byte> part, bool to_gpu) {
            void* const at = static_cast<std::byte*>(base.get()) + (part.data() - host.data());
            if (to_gpu)
                device.call(device.calls.upload, at, part.data(), part.size(), stream.get());
            else
                device.call(device.calls.download, part.data(), at, part.size(), stream.get());
            device.call(device.calls.finish_stream, stream.get());
        };
        copy(host, true);
        software::Bus::instance().with({slot.address(), host.size()},
                                       [&](const auto& region, auto) { region->mirror = copy; });
        return memory;
    }

    gpu::Owned copies_; ///< a stream that does not wait for the ring's
};

} // namespace

std::shared_ptr<Runtime> open_cuda(void* stream) { return std::make_shared<CudaRuntime>(stream); }

} // namespace p2p::detail
