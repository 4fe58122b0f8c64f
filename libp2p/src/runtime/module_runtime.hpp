// SPDX-License-Identifier: MIT
// What a stream of HIP and one of CUDA have in common.
#pragma once

#include "runtime/runtime.hpp"

#include <p2p/internal/gpu_device.hpp>

#include <list>

namespace p2p::detail {

class ModuleRuntime : public Runtime {
public:
    [[nodiscard]] bool is_capturing() const override { return device_.is_capturing(stream_); }
    [[nodiscard]] std::string architecture() const override { return device_.architecture(); }
    GpuMemory allocate_device(std::uint64_t size) override;
    GpuMemory allocate_host(std::uint64_t size) override;
    void upload(const GpuMemory& memory, std::span<const std::byte> bytes) override;
    void load() override;
    void launch(const Launch& launch) override;
    void then(std::function<void()> function) override;
    [[nodiscard]] std::function<bool()> mark() override;
    void finish() override { device_.call(calls_.finish_stream, stream_); }

protected:
    explicit ModuleRuntime(GpuStream stream) : device_(stream), stream_(stream.handle) {}

    /// Does what share() must for system RAM.
    Shared<Pin> share_host(const Peer& peer, const ShareRequest& request);
    static GpuMemory at_pointer(const gpu::Owned& pointer, std::span<std::byte> host = {});

    const gpu::Device device_;
    const gpu::Calls& calls_ = device_.calls;
    const gpu::Handle stream_;
    /// Whether the gate and the credit start before the kernel in front of them has ended.
    bool overlaps_ = false;

private:
    gpu::Owned module_;
    std::array<gpu::Handle, kernel_names.size()> kernels_ = {};
    std::list<std::function<void()>> graph_functions_;
};

} // namespace p2p::detail
