// SPDX-License-Identifier: MIT
// A stream of HIP or CUDA, through libp2p's table, so that no GPU compiler is needed to build. The
// stream ring's tests use this too.
#pragma once

#include <p2p/internal/gpu_device.hpp>

namespace bench {

namespace gpu = p2p::detail::gpu;

class Driver {
public:
    explicit Driver(p2p::GpuApi api) : device(open(api)) {
        calls.create_stream(&stream_, gpu::stream_non_blocking);
    }

    [[nodiscard]] p2p::GpuStream stream() const { return {device.api, stream_}; }

    [[nodiscard]] std::string name() const {
        std::array<char, 256> text = {};
        calls.device_name(text.data(), int(text.size()), 0);
        return text.data();
    }

    /// Compiles `source` after <p2p/stream_device.h>, and returns the module.
    [[nodiscard]] gpu::Owned build(const std::string& source) const {
        return device.build(p2p::StreamRing::device_source() + source);
    }

    [[nodiscard]] void* kernel(const gpu::Owned& module, const char* name) const {
        void* function = nullptr;
        calls.find_kernel(&function, module.get(), name);
        return function;
    }

    template <typename... Args>
    void launch(void* function, unsigned groups, unsigned items, Args... args) const {
        // HIP refuses a null list, even for a kernel without parameters.
        std::array<void*, sizeof...(Args) + 1> pointers = {static_cast<void*>(&args)...};
        calls.launch(function, groups, 1, 1, items, 1, 1, 0, stream_, pointers.data(), nullptr);
    }

    /// Captures what `work` queues as a graph, and returns a function that launches it.
    [[nodiscard]] std::function<void()> capture(const std::function<void()>& work) const {
        void* graph = nullptr;
        void* ready = nullptr;
        calls.begin_capture(stream_, gpu::capture_thread_local);
        work();
        calls.end_capture(stream_, &graph);
        calls.instantiate_graph(&ready, graph, 0);
        return [this, ready] { calls.launch_graph(ready, stream_); };
    }

    void finish() const { calls.finish_stream(stream_); }

    const gpu::Device device;
    const gpu::Calls& calls = device.calls;

private:
    static gpu::Device open(p2p::GpuApi api) {
        gpu::load(api);
        return gpu::Device(api, 0);
    }

    const gpu::Device::Scope current_{device};
    void* stream_ = nullptr;
};

} // namespace bench
