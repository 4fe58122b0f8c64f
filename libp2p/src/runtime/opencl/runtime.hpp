// SPDX-License-Identifier: MIT
#pragma once

#include "runtime/runtime.hpp"

#include <p2p/internal/opencl_memory.hpp>

namespace p2p::detail {

class OpenClRuntime final : public Runtime {
public:
    OpenClRuntime(const cl::Api& api, cl_command_queue queue);

    [[nodiscard]] bool is_cpu() const override { return context().first().is(CL_DEVICE_TYPE_CPU); }
    [[nodiscard]] std::string architecture() const override;

    GpuMemory allocate_device(std::uint64_t size) override;
    GpuMemory allocate_host(std::uint64_t size) override;
    std::uint64_t address(const GpuMemory& memory) override;
    void upload(const GpuMemory& memory, std::span<const std::byte> bytes) override;

    void load() override;
    void launch(const Launch& launch) override { enqueue(queue_.get(), launch, {}, nullptr); }
    void barrier() override { own_.barrier(queue_.get()); }
    void acquire() override;
    void then(std::function<void()> function) override;
    void submit() override;
    [[nodiscard]] std::function<bool()> mark() override;
    void finish() override;

    /// This works on any queue of the device. `event` may be null.
    void enqueue(cl_command_queue queue, const Launch& launch, cl::WaitList after, cl_event* event);
    [[nodiscard]] const cl::OwnKernels& own() const { return own_; }

private:
    Shared<Pin> share(const Peer& peer, const ShareRequest& request) override;
    [[nodiscard]] const cl::Context& context() const { return own_.context; }
    [[nodiscard]] cl::Owned<cl_event> enqueue_marker() const;

    cl::OwnKernels own_;
    cl::Owned<cl_command_queue> queue_;
    std::array<cl::Owned<cl_kernel>, kernel_names.size()> kernels_;
};

} // namespace p2p::detail
