// SPDX-License-Identifier: MIT
// What HIP and CUDA's driver API have in common: the same calls under different names.
#pragma once

#include "runtime/runtime.hpp"

#include <list>

namespace p2p::detail {

class ModuleRuntime : public Runtime {
public:
    [[nodiscard]] bool is_capturing() const override;
    GpuMemory allocate_device(std::uint64_t size) override;
    GpuMemory allocate_host(std::uint64_t size) override;
    GpuMemory share(const Pin& pin) override;
    void upload(const GpuMemory& memory, std::span<const std::byte> bytes) override;
    void load() override;
    void launch(const Launch& launch) override;
    void then(std::function<void()> function) override;
    void finish() override;

protected:
    /// A function of the runtime.
    struct Function {
        const char* name;
        void* symbol = nullptr;
    };

    struct Functions {
        Function error_name, allocate, free, allocate_host, free_host, register_host,
            unregister_host, device_pointer, upload, load_module, unload_module, get_function,
            launch, launch_host_function, is_capturing, synchronize;
    };

    /// The run-time compiler: hipRTC or NVRTC.
    struct Compiler {
        const char* title;
        std::vector<std::string> libraries;
        std::string prefix; ///< of its functions' names
        std::string output; ///< the word for the result in those names
        std::string option; ///< selects the GPU's architecture
    };

    ModuleRuntime(void* library, const Functions& functions, unsigned host_flags, void* stream);

    /// Makes the stream's GPU current for one call. If it returns true, leave() must undo that.
    [[nodiscard]] virtual bool enter() const { return false; }
    virtual void leave() const {}
    [[nodiscard]] virtual Compiler compiler() = 0;

    [[nodiscard]] Function find(const char* name) const;

    template <typename... Args>
    int attempt(const Function& function, Args... args) const {
        const bool entered = enter();
        const int error = call_symbol(function.symbol, -1, args...);
        if (entered)
            leave();
        return error;
    }

    template <typename... Args>
    void call(const Function& function, Args... args) const {
        if (const int error = attempt(function, args...))
            fail(function, error);
    }

    /// Takes ownership of `pointer`, which `destroy` frees.
    [[nodiscard]] std::shared_ptr<void> own(void* pointer, const Function& destroy) const;
    /// A derived class calls this in its destructor, while enter() still works.
    void unload() const;

    [[nodiscard]] void* function_of(Kernel kernel) const {
        return kernels_.at(std::size_t(kernel));
    }

    void* const stream_;
    Functions functions_;

private:
    [[noreturn]] void fail(const Function& function, int error) const;
    /// Returns the kernels' binary, which is compiled once for each kind of GPU.
    static const std::string& compile(const Compiler& compiler);
    [[nodiscard]] GpuMemory mapped(const std::shared_ptr<void>& owner, std::uint64_t size) const;

    void* library_;
    unsigned host_flags_;
    void* module_ = nullptr;
    std::array<void*, kernel_names.size()> kernels_ = {};
    std::list<std::function<void()>> graph_functions_;
};

} // namespace p2p::detail
