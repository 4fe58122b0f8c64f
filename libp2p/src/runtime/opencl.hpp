// SPDX-License-Identifier: MIT
#pragma once

#include "runtime/runtime.hpp"

#include <p2p/rocm.hpp>

namespace p2p::detail {

/// The memory functions are in opencl_memory.cpp.
class OpenClRuntime final : public Runtime {
public:
    explicit OpenClRuntime(void* queue);

    [[nodiscard]] bool is_cpu() const override { return is_cpu_; }

    GpuMemory allocate_device(std::uint64_t size) override;
    GpuMemory allocate_host(std::uint64_t size) override;
    GpuMemory share(const Pin& pin) override;
    Shared<Pin> pin_slot(const Peer& peer, std::uint64_t size) override;
    Shared<Marker> pin_marker(const Peer& peer, std::uint64_t start, bool polled) override;
    std::uint64_t address(const GpuMemory& memory) override;
    void upload(const GpuMemory& memory, std::span<const std::byte> bytes) override;

    void load() override;
    void launch(const Launch& launch) override { enqueue(queue_.get(), launch, nullptr, nullptr); }
    void barrier() override { barrier_on(queue_.get()); }
    void acquire() override;
    [[nodiscard]] bool has_bar_cache() const override { return caches_.has_value(); }
    [[nodiscard]] std::string architecture() override;
    void flush_bar() const override;
    void then(std::function<void()> function) override;
    void submit() override;
    void finish() override;

    /// These two work on any queue of the device. `after` and `event` may be null.
    void enqueue(void* queue, const Launch& launch, void* after, void** event);
    void barrier_on(void* queue) const;
    /// Destroys `owner` once `buffer` has been released, and no queued kernel uses it any more.
    static void attach(const GpuMemory& buffer, std::shared_ptr<void> owner);

private:
    [[nodiscard]] std::shared_ptr<void> buffer(std::uint64_t flags, std::uint64_t size,
                                               void* host = nullptr) const;
    [[nodiscard]] std::shared_ptr<void> kernel(const char* name);
    GpuMemory wrap(std::span<std::byte> memory);
    /// Allocates an ordinary ROCm buffer, and finds its address and its GPU.
    GpuMemory allocate_on_rocm(std::uint64_t size);

    std::shared_ptr<void> queue_;
    void* context_;
    void* device_;
    bool is_cpu_;
    bool is_rocm_;
    void* create_buffer_nv_;
    std::shared_ptr<void> program_;
    std::array<std::shared_ptr<void>, kernel_names.size()> kernels_;
    std::optional<rocm::Caches> caches_;
    std::shared_ptr<void> scratch_;
};

} // namespace p2p::detail
