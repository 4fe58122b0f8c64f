// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/gpu_calls.hpp>
#include <p2p/internal/lifetime.hpp>

namespace p2p::detail::gpu {

/// Owns what the runtime has made. Any thread may destroy it.
using Owned = std::shared_ptr<void>;

/// One GPU of HIP or CUDA. Any thread may call its functions, whichever GPU is current there.
class P2P_API Device {
public:
    /// Selects a GPU by its index, or the current one by -1. Throws `no_gpu` if there is none.
    explicit Device(GpuApi runtime, int number = -1);
    /// Selects the GPU of a CUDA stream, or HIP's current one.
    explicit Device(GpuStream stream);

    /// Makes the GPU current on this thread, which direct uses of `calls` need.
    class P2P_API Scope : Immovable {
    public:
        explicit Scope(const Device& device);
        ~Scope();

    private:
        const Calls& calls_;
        bool pushed_ = false;
        int previous_ = -1;
    };

    /// Calls a function of `calls` with the GPU current, and throws if it fails.
    template <typename... Parameters>
    void call(const Function<Parameters...>& function,
              std::type_identity_t<Parameters>... arguments) const {
        const Scope scope(*this);
        function(arguments...);
    }

    /// Calls a function whose first parameter receives a handle, which `destroy` frees.
    template <typename... Parameters>
    [[nodiscard]] Owned make(const Function<Handle>& destroy,
                             const Function<Handle*, Parameters...>& create,
                             std::type_identity_t<Parameters>... arguments) const {
        Handle made = nullptr;
        call(create, &made, arguments...);
        return own(made, destroy);
    }

    /// Takes over a handle that `destroy` frees.
    [[nodiscard]] Owned own(Handle made, const Function<Handle>& destroy) const;
    [[nodiscard]] Owned make_event() const;
    /// Maps host memory for the GPU, bypassing its caches, and returns the GPU's pointer.
    [[nodiscard]] Owned share(std::span<std::byte> memory) const;
    /// Compiles the source, once for each kind of GPU, and loads it as a module.
    [[nodiscard]] Owned build(const std::string& source) const;

    /// Makes later work on the stream `second` wait for the work that `first` has now.
    void order(Handle first, Handle second) const;
    [[nodiscard]] bool has_passed(Handle event) const;
    [[nodiscard]] bool is_capturing(Handle stream) const;

    /// Returns a name such as "gfx90a" or "sm_90".
    [[nodiscard]] std::string architecture() const;
    /// Returns the compute capability of an NVIDIA GPU, such as 90.
    [[nodiscard]] int capability() const;
    [[nodiscard]] int index() const { return index_; }

    const GpuApi api;
    const Calls& calls;

private:
    int index_ = 0;
    Owned context_; ///< is null for HIP
};

} // namespace p2p::detail::gpu
