// SPDX-License-Identifier: MIT
#include "runtime/module_runtime.hpp"
#include "runtime/overlapping_launch.hpp"

#include <dlfcn.h>

#include <mutex>

namespace p2p::detail {

namespace {

void* driver() {
    void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
    if (library == nullptr)
        throw Error(Reason::runtime_failed, "libcuda.so.1 was not found",
                    "install NVIDIA's driver");
    return library;
}

class CudaRuntime final : public ModuleRuntime {
public:
    explicit CudaRuntime(void* stream)
        : ModuleRuntime(driver(),
                        {{"cuGetErrorName"},
                         {"cuMemAlloc_v2"},
                         {"cuMemFree_v2"},
                         {"cuMemHostAlloc"},
                         {"cuMemFreeHost"},
                         {"cuMemHostRegister_v2"},
                         {"cuMemHostUnregister"},
                         {"cuMemHostGetDevicePointer_v2"},
                         {"cuMemcpyHtoDAsync_v2"},
                         {"cuModuleLoadData"},
                         {"cuModuleUnload"},
                         {"cuModuleGetFunction"},
                         {"cuLaunchKernel"},
                         {"cuLaunchHostFunc"},
                         {"cuStreamIsCapturing"},
                         {"cuStreamSynchronize"}},
                        0, stream) {
        void* context = nullptr;
        if (attempt(find("cuStreamGetCtx"), stream, &context) != 0)
            throw Error(Reason::runtime_failed, "the CUDA stream has no context",
                        "create the stream first, or call cudaSetDevice() for the default one");
        context_ = context;
        // Graphs can contain overlapping launches since CUDA 12.3.
        int version = 0;
        call(find("cuDriverGetVersion"), &version);
        overlaps_ = version >= 12030 && capability() >= 90;
    }

    ~CudaRuntime() override {
        if (copies_ != nullptr)
            attempt(find("cuStreamDestroy_v2"), copies_);
        unload();
    }

    /// Programmatic dependent launch hides the start of the gate and of the credit.
    void launch(const Launch& launch) override {
        if (!overlaps_ || (launch.kernel != Kernel::gate && launch.kernel != Kernel::credit))
            return ModuleRuntime::launch(launch);
        const OverlappingLaunch config(stream_);
        std::array<const void*, 3> arguments = {&launch.state.address, &launch.first,
                                                &launch.second};
        call(launch_ex_, &config, function_of(launch.kernel), arguments.data(), nullptr);
    }

    Shared<Pin> pin_slot(const Peer& /*peer*/, std::uint64_t /*size*/) override { refuse(); }

    Shared<Marker> pin_marker(const Peer& /*peer*/, std::uint64_t /*start*/,
                              bool /*polled*/) override {
        refuse();
    }

    void copy_aside(std::uint64_t device, std::span<std::byte> host, bool to_gpu) override {
        constexpr unsigned non_blocking = 1;
        std::call_once(made_, [&] { call(find("cuStreamCreate"), &copies_, non_blocking); });
        if (to_gpu)
            call(functions_.upload, device, host.data(), host.size(), copies_);
        else
            call(download_, host.data(), device, host.size(), copies_);
        call(functions_.synchronize, copies_);
    }

private:
    [[noreturn]] static void refuse() {
        throw Error(Reason::unsupported, "gpup2p cannot pin the VRAM of an NVIDIA GPU",
                    "ask for host memory");
    }

    [[nodiscard]] bool enter() const override {
        void* current = nullptr;
        call_symbol(current_.symbol, 0, &current);
        return context_ != nullptr && context_ != current &&
               call_symbol(push_.symbol, -1, context_) == 0;
    }

    void leave() const override {
        void* previous = nullptr;
        call_symbol(pop_.symbol, 0, &previous);
    }

    /// Returns the compute capability, such as 90.
    [[nodiscard]] int capability() const {
        constexpr int major_version = 75;
        constexpr int minor_version = 76;
        int device = 0;
        int result = 0;
        call(find("cuCtxGetDevice"), &device);
        for (const int attribute : {major_version, minor_version}) {
            int value = 0;
            call(find("cuDeviceGetAttribute"), &value, attribute, device);
            result = 10 * result + value;
        }
        return result;
    }

    [[nodiscard]] Compiler compiler() override {
        return {"NVRTC",
                {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so",
                 "/usr/local/cuda/lib64/libnvrtc.so"},
                "nvrtc",
                "CUBIN",
                "-arch=sm_" + std::to_string(capability())};
    }

    const Function launch_ex_ = find("cuLaunchKernelEx");
    const Function current_ = find("cuCtxGetCurrent");
    const Function push_ = find("cuCtxPushCurrent_v2");
    const Function pop_ = find("cuCtxPopCurrent_v2");
    const Function download_ = find("cuMemcpyDtoHAsync_v2");
    void* context_ = nullptr;
    bool overlaps_ = false;
    std::once_flag made_;
    void* copies_ = nullptr;
};

} // namespace

std::shared_ptr<Runtime> open_cuda(void* stream) { return std::make_shared<CudaRuntime>(stream); }

} // namespace p2p::detail
