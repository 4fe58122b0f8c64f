// SPDX-License-Identifier: MIT
// The few calls of HIP or CUDA that handing a frame to a framework needs. The runtime is the one
// that the framework has loaded, so nothing links against it.
#pragma once

#include <p2p/stream_ring.hpp>

namespace binding {

/// One GPU. Failures throw p2p::Error.
class Device {
public:
    /// Returns whether this process has loaded a runtime that finds a GPU.
    static bool is_available();

    /// Uses HIP if it is loaded, and otherwise CUDA. An index of -1 means the current GPU.
    explicit Device(int index);
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device();

    /// Makes the GPU current on this thread while it exists. The other functions need that.
    class Scope {
    public:
        explicit Scope(const Device& device);
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

    private:
        const Device& device_;
        int previous_ = 0;
    };

    /// Makes later work on the stream `second` wait for the work that `first` has now.
    void order(void* first, void* second) const;
    /// Returns whether the stream has finished its work.
    [[nodiscard]] bool is_idle(void* stream) const;
    /// Waits for every stream.
    void finish() const;

    [[nodiscard]] bool is_hip() const { return api_ == p2p::GpuApi::hip; }
    [[nodiscard]] p2p::GpuApi api() const { return api_; }
    [[nodiscard]] int index() const { return index_; }

private:
    struct Function {
        const char* name;
        void* symbol;
    };

    [[nodiscard]] Function find(const char* hip, const char* cuda) const;

    void* const library_;
    const p2p::GpuApi api_;
    int index_;
    int cuda_device_ = 0;
    void* context_ = nullptr;
    const Function get_ = find("hipGetDevice", "cuCtxGetDevice");
    const Function enter_ = find("hipSetDevice", "cuCtxPushCurrent_v2");
    const Function leave_ = find("hipSetDevice", "cuCtxPopCurrent_v2");
    const Function create_event_ = find("hipEventCreateWithFlags", "cuEventCreate");
    const Function record_ = find("hipEventRecord", "cuEventRecord");
    const Function wait_ = find("hipStreamWaitEvent", "cuStreamWaitEvent");
    const Function destroy_event_ = find("hipEventDestroy", "cuEventDestroy_v2");
};

} // namespace binding
