// SPDX-License-Identifier: MIT
#include "memory/vram.hpp"
#include "runtime/module_runtime.hpp"

namespace p2p::detail {

namespace {

class HipRuntime final : public ModuleRuntime {
public:
    explicit HipRuntime(void* stream) : ModuleRuntime({GpuApi::hip, stream}) {}

    /// Recording an event sends a barrier packet with system-scope fences. A graph drops a plain
    /// record. Older runtimes cannot ask it to keep one, but they fence around a host function.
    void barrier() override {
        if (!is_capturing())
            device_.call(calls_.record_event, event_.get(), stream_);
        else if (calls_.record_event_as.pointer != nullptr)
            device_.call(calls_.record_event_as, event_.get(), stream_, gpu::hip_event_external);
        else
            then([] {});
    }

private:
    Shared<Pin> share(const Peer& peer, const ShareRequest& request) override {
        if (request.memory == StreamMemory::host)
            return share_host(peer, request);
        if (!gpu_) { // HSA knows the true PCI address of a partitioned GPU, which HIP does not
            const GpuMemory sample = allocate_device(page_size);
            gpu_ = Gpu::find(to_string(hsa::address_of(hsa::owner_of(sample.handle.get()))));
            caches_.emplace(sample.handle.get());
        }
        // On gfx90a this flag gives the type CC, which L2 holds until a write probes it. That is
        // kept, because a visible marker then shows that the card's writes do probe.
        if (request.polled)
            return pin_polled_page(peer, device_.make(calls_.free, calls_.allocate_as, page_size,
                                                      gpu::hip_device_uncached));
        Pin pin = pin_vram(peer, *gpu_, {.size = request.size, .marker = request.marker});
        GpuMemory view = holding(at_pointer(rocm::device_pointer(pin)), pin);
        return {std::move(pin), std::move(view)};
    }

    const gpu::Owned event_ = device_.make_event();
    std::optional<Gpu> gpu_;
};

} // namespace

std::shared_ptr<Runtime> open_hip(void* stream) { return std::make_shared<HipRuntime>(stream); }

} // namespace p2p::detail
