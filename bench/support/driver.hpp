// SPDX-License-Identifier: MIT
// CUDA's driver API or HIP, found at run time, so that no GPU compiler is needed to build. The
// stream ring's tests use this too. Nothing is released before the process exits.
#pragma once

#include <p2p/stream_ring.hpp>

#include <dlfcn.h>

#include <functional>
#include <stdexcept>

namespace bench {

class Driver {
public:
    /// The name of a function in each runtime.
    struct Name {
        const char* cuda;
        const char* hip = "";
    };

    /// Returns the first of the libraries that can be loaded, or null.
    static void* load(std::initializer_list<const char*> names) {
        for (const char* name : names) {
            if (void* library = ::dlopen(name, RTLD_NOW))
                return library;
        }
        return nullptr;
    }

    explicit Driver(p2p::GpuApi api) : api_(api) {
        const bool cuda = api == p2p::GpuApi::cuda;
        library_ = cuda ? load({"libcuda.so.1"})
                        : load({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"});
        compiler_ = cuda ? load({"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so",
                                 "/usr/local/cuda/lib64/libnvrtc.so"})
                         : load({"libhiprtc.so.7", "libhiprtc.so.6", "libamdhip64.so.5"});
        if (library_ == nullptr || compiler_ == nullptr)
            throw std::runtime_error("the GPU's runtime or its run-time compiler is missing");
        call({"cuInit", "hipInit"}, 0U);
        if (cuda) {
            void* context = nullptr;
            call({"cuDevicePrimaryCtxRetain"}, &context, 0);
            call({"cuCtxSetCurrent"}, context);
        }
        constexpr unsigned non_blocking = 1;
        call({"cuStreamCreate", "hipStreamCreateWithFlags"}, &stream_, non_blocking);
    }

    template <typename... Args>
    void call(Name name, Args... args) const {
        invoke(library_, api_ == p2p::GpuApi::cuda ? name.cuda : name.hip, args...);
    }

    [[nodiscard]] p2p::GpuStream stream() const { return {api_, stream_}; }

    [[nodiscard]] std::string name() const {
        std::array<char, 256> text = {};
        call({"cuDeviceGetName", "hipDeviceGetName"}, text.data(), int(text.size()), 0);
        return text.data();
    }

    /// Returns the compute capability of an NVIDIA GPU, such as 90.
    [[nodiscard]] int capability() const {
        std::array<int, 2> version = {};
        for (int part = 0; part < 2; ++part)
            call({"cuDeviceGetAttribute"}, &version.at(part), 75 + part, 0);
        return version[0] * 10 + version[1];
    }

    /// Returns the target of an AMD GPU, such as "gfx90a:sramecc+:xnack-".
    [[nodiscard]] std::string architecture() const {
        // hipDeviceProp_t differs between versions. It starts with the GPU's name, and its only
        // other text is this one.
        constexpr std::size_t name_size = 256;
        std::string properties(8192, '\0');
        call({"", "hipGetDeviceProperties"}, properties.data(), 0);
        return &properties.at(properties.find("gfx", name_size));
    }

    /// Compiles `source` after <p2p/stream_device.h>, and returns the module.
    [[nodiscard]] void* build(const std::string& source) const {
        const bool cuda = api_ == p2p::GpuApi::cuda;
        const std::string rtc = cuda ? "nvrtc" : "hiprtc";
        const std::string get = rtc + (cuda ? "GetCUBIN" : "GetCode");
        const std::string text = p2p::StreamRing::device_source() + source;
        const std::string target =
            cuda ? "-arch=sm_" + std::to_string(capability()) : "--offload-arch=" + architecture();
        const char* option = target.c_str();
        void* program = nullptr;
        std::size_t size = 0;
        invoke(compiler_, rtc + "CreateProgram", &program, text.c_str(), "k", 0, nullptr, nullptr);
        try {
            invoke(compiler_, rtc + "CompileProgram", program, 1, &option);
        } catch (const std::runtime_error&) {
            invoke(compiler_, rtc + "GetProgramLogSize", program, &size);
            std::string log(size, '\0');
            invoke(compiler_, rtc + "GetProgramLog", program, log.data());
            throw std::runtime_error("the kernels do not compile: " + log);
        }
        invoke(compiler_, get + "Size", program, &size);
        auto& code = *new std::string(size, '\0');
        invoke(compiler_, get, program, code.data());
        void* module = nullptr;
        call({"cuModuleLoadData", "hipModuleLoadData"}, &module, code.data());
        return module;
    }

    [[nodiscard]] void* kernel(void* module, const char* name) const {
        void* function = nullptr;
        call({"cuModuleGetFunction", "hipModuleGetFunction"}, &function, module, name);
        return function;
    }

    template <typename... Args>
    void launch(void* function, unsigned groups, unsigned items, Args... args) const {
        std::array<void*, sizeof...(Args)> pointers = {static_cast<void*>(&args)...};
        call({"cuLaunchKernel", "hipModuleLaunchKernel"}, function, groups, 1U, 1U, items, 1U, 1U,
             0U, stream_, pointers.data(), nullptr);
    }

    /// Captures what `work` queues as a graph, and returns a function that launches it.
    [[nodiscard]] std::function<void()> capture(const std::function<void()>& work) const {
        constexpr int thread_local_mode = 1;
        void* graph = nullptr;
        void* ready = nullptr;
        call({"cuStreamBeginCapture_v2", "hipStreamBeginCapture"}, stream_, thread_local_mode);
        work();
        call({"cuStreamEndCapture", "hipStreamEndCapture"}, stream_, &graph);
        call({"cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"}, &ready, graph, 0ULL);
        return [this, ready] { call({"cuGraphLaunch", "hipGraphLaunch"}, ready, stream_); };
    }

    void finish() const { call({"cuStreamSynchronize", "hipStreamSynchronize"}, stream_); }

    /// Calls a function that returns 0 for success.
    template <typename... Args>
    static void invoke(void* library, const std::string& name, Args... args) {
        const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library, name.c_str()));
        if (const int error = function != nullptr ? function(args...) : -1)
            throw std::runtime_error(name + " failed with error " + std::to_string(error));
    }

private:
    p2p::GpuApi api_;
    void* library_;
    void* compiler_;
    void* stream_ = nullptr;
};

} // namespace bench
