// SPDX-License-Identifier: MIT
#include "loader/hip.hpp"

#include "runtime/module_runtime.hpp"

#include <p2p/rocm.hpp>

#include <dlfcn.h>

#include <filesystem>

namespace p2p::detail {

namespace {

class HipRuntime final : public ModuleRuntime {
public:
    explicit HipRuntime(void* stream)
        : ModuleRuntime(hip::library(),
                        {{"hipDrvGetErrorName"},
                         {"hipMalloc"},
                         {"hipFree"},
                         {"hipHostMalloc"},
                         {"hipHostFree"},
                         {"hipHostRegister"},
                         {"hipHostUnregister"},
                         {"hipHostGetDevicePointer"},
                         {"hipMemcpyHtoDAsync"},
                         {"hipModuleLoadData"},
                         {"hipModuleUnload"},
                         {"hipModuleGetFunction"},
                         {"hipModuleLaunchKernel"},
                         {"hipLaunchHostFunc"},
                         {"hipStreamIsCapturing"},
                         {"hipStreamSynchronize"}},
                        coherent, stream) {
        constexpr unsigned disable_timing = 2;
        call(find("hipEventCreateWithFlags"), &event_, disable_timing);
    }

    ~HipRuntime() override {
        attempt(find("hipEventDestroy"), event_);
        unload();
    }

    Shared<Pin> pin_slot(const Peer& peer, std::uint64_t size) override {
        Pin pin = Pin::vram(peer, gpu(), size);
        GpuMemory view = import(pin);
        return {std::move(pin), std::move(view)};
    }

    Shared<Marker> pin_marker(const Peer& peer, std::uint64_t start, bool polled) override {
        if (!polled) {
            Marker marker = Marker::vram(peer, gpu(), start);
            GpuMemory view = import(marker.pin());
            return {std::move(marker), std::move(view)};
        }
        // On gfx90a this gives the type CC, which L2 holds until a write probes it. That is kept,
        // because a visible marker then shows that the card's writes do probe.
        constexpr unsigned uncached = 3;
        void* page = nullptr;
        call(find("hipExtMallocWithFlags"), &page, page_size, uncached);
        const GpuMemory memory = {
            own(page, functions_.free), {}, reinterpret_cast<std::uintptr_t>(page)};
        Marker marker = rocm::marker(peer, page, start);
        Access::object(marker.pin()).backing = memory.handle;
        return {std::move(marker), memory};
    }

    /// Recording an event sends a barrier packet with system-scope fences. A graph drops a plain
    /// record. Older runtimes cannot ask it to keep one, but they fence around a host function.
    void barrier() override {
        constexpr unsigned external = 1;
        if (!is_capturing())
            call(record_, event_, stream_);
        else if (const Function kept = find("hipEventRecordWithFlags"); kept.symbol != nullptr)
            call(kept, event_, stream_, external);
        else
            then([] {});
    }

    [[nodiscard]] bool has_bar_cache() const override { return caches_.has_value(); }

    [[nodiscard]] std::string architecture() override {
        std::array<char, 65> name = {};
        hsa::call("hsa_agent_get_info", agent(), hsa::AgentInfo::name, name.data());
        return name.data();
    }

    void flush_bar() const override {
        if (caches_)
            caches_->flush();
    }

private:
    static constexpr unsigned coherent = 0x4000'0000;

    /// Returns the HSA agent of the current device.
    hsa::Handle agent() { return hsa::owner_of(allocate_device(page_size).handle.get()); }

    /// HSA knows the true PCI address of a partitioned GPU, which HIP does not.
    const Gpu& gpu() {
        if (!gpu_) {
            const GpuMemory sample = allocate_device(page_size);
            gpu_ = Gpu::find(to_string(hsa::address_of(hsa::owner_of(sample.handle.get()))));
            caches_.emplace(sample.handle.get());
        }
        return *gpu_;
    }

    static GpuMemory import(const Pin& pin) {
        const std::shared_ptr<void> pointer = rocm::device_pointer(pin);
        return holding({pointer, {}, reinterpret_cast<std::uintptr_t>(pointer.get())}, pin);
    }

    [[nodiscard]] Compiler compiler() override {
        // hipRTC must match HIP, and lies beside it. Until ROCm 6, HIP also contained it.
        Dl_info hip = {};
        ::dladdr(functions_.launch.symbol, &hip);
        const std::filesystem::path path = hip.dli_fname;
        const std::string file = path.filename();
        const std::string name = "libhiprtc" + file.substr(std::min(file.find(".so"), file.size()));
        // hipRTC finds the architecture by itself only if HIP's development files are installed.
        return {"hipRTC",
                {name, path.parent_path() / name, path},
                "hiprtc",
                "Code",
                "--offload-arch=" + architecture()};
    }

    const Function record_ = find("hipEventRecord");
    void* event_ = nullptr;
    std::optional<Gpu> gpu_;
    std::optional<rocm::Caches> caches_;
};

} // namespace

std::shared_ptr<Runtime> open_hip(void* stream) { return std::make_shared<HipRuntime>(stream); }

} // namespace p2p::detail
