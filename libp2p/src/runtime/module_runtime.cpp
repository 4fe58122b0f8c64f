// SPDX-License-Identifier: MIT
#include "runtime/module_runtime.hpp"

#include <dlfcn.h>

#include <map>
#include <mutex>

namespace p2p::detail {

namespace {

constexpr unsigned portable_and_mapped = 3;
constexpr int out_of_memory = 2;

} // namespace

ModuleRuntime::ModuleRuntime(void* library, const Functions& functions, unsigned host_flags,
                             void* stream)
    : stream_(stream), functions_(functions), library_(library), host_flags_(host_flags) {
    Functions& all = functions_;
    for (Function* each :
         {&all.error_name, &all.allocate, &all.free, &all.allocate_host, &all.free_host,
          &all.register_host, &all.unregister_host, &all.device_pointer, &all.upload,
          &all.load_module, &all.unload_module, &all.get_function, &all.launch,
          &all.launch_host_function, &all.is_capturing, &all.synchronize})
        *each = find(each->name);
}

ModuleRuntime::Function ModuleRuntime::find(const char* name) const {
    return {name, ::dlsym(library_, name)};
}

void ModuleRuntime::fail(const Function& function, int error) const {
    if (function.symbol == nullptr)
        throw Error(Reason::unsupported, std::string("the GPU's runtime has no ") + function.name,
                    "use ROCm 5.7 or CUDA 11, or later");
    const char* name = nullptr;
    call_symbol(functions_.error_name.symbol, 0, error, &name);
    throw Error(error == out_of_memory ? Reason::allocation_failed : Reason::runtime_failed,
                std::string(function.name) + " failed with error " + std::to_string(error) +
                    (name != nullptr ? " (" + std::string(name) + ")" : ""));
}

std::shared_ptr<void> ModuleRuntime::own(void* pointer, const Function& destroy) const {
    return {pointer, [this, alive = shared_from_this(), destroy](void* made) {
                const NoCancel no_cancel;
                attempt(destroy, made);
            }};
}

bool ModuleRuntime::is_capturing() const {
    int status = 0;
    call(functions_.is_capturing, stream_, &status);
    return status != 0;
}

GpuMemory ModuleRuntime::allocate_device(std::uint64_t size) {
    void* pointer = nullptr;
    call(functions_.allocate, &pointer, size);
    return {own(pointer, functions_.free), {}, reinterpret_cast<std::uintptr_t>(pointer)};
}

GpuMemory ModuleRuntime::mapped(const std::shared_ptr<void>& owner, std::uint64_t size) const {
    void* device = nullptr;
    call(functions_.device_pointer, &device, owner.get(), 0U);
    return {{owner, device},
            {static_cast<std::byte*>(owner.get()), size},
            reinterpret_cast<std::uintptr_t>(device)};
}

GpuMemory ModuleRuntime::allocate_host(std::uint64_t size) {
    void* host = nullptr;
    size = round_up(size, page_size);
    call(functions_.allocate_host, &host, size, portable_and_mapped | host_flags_);
    return mapped(own(host, functions_.free_host), size);
}

GpuMemory ModuleRuntime::share(const Pin& pin) {
    const std::span<std::byte> host = pin.map();
    call(functions_.register_host, host.data(), host.size(), portable_and_mapped);
    return holding(mapped(own(host.data(), functions_.unregister_host), host.size()), pin);
}

void ModuleRuntime::upload(const GpuMemory& memory, std::span<const std::byte> bytes) {
    call(functions_.upload, memory.address, bytes.data(), bytes.size(), stream_);
    finish();
}

const std::string& ModuleRuntime::compile(const Compiler& compiler) {
    static std::mutex mutex;
    static auto& binaries = *new std::map<std::string, std::string>;
    const std::scoped_lock lock(mutex);
    if (const auto known = binaries.find(compiler.option); known != binaries.end())
        return known->second;

    void* library = nullptr;
    for (const std::string& name : compiler.libraries) {
        if (library == nullptr)
            library = ::dlopen(name.c_str(), RTLD_NOW);
    }
    const auto rtc = [&](const std::string& name, auto... args) {
        return call_symbol(::dlsym(library, (compiler.prefix + name).c_str()), -1, args...);
    };
    void* program = nullptr;
    if (library == nullptr ||
        rtc("CreateProgram", &program, kernel_source(), "gpup2p", 0, nullptr, nullptr) != 0)
        throw Error(Reason::unsupported,
                    std::string(compiler.title) + " (" + compiler.libraries.front() +
                        "), which compiles the wait, was not found",
                    "install it, or add its folder to the library path");

    const char* option = compiler.option.c_str();
    const bool built = rtc("CompileProgram", program, 1, &option) == 0;
    const std::string part = "Get" + (built ? compiler.output : "ProgramLog");
    std::size_t size = 0;
    rtc(part + "Size", program, &size);
    std::string result(size, '\0');
    rtc(part, program, result.data());
    rtc("DestroyProgram", &program);
    if (!built)
        throw Error(Reason::unsupported,
                    std::string(compiler.title) + " cannot compile the wait: " + result.c_str());
    return binaries[compiler.option] = std::move(result);
}

void ModuleRuntime::load() {
    call(functions_.load_module, &module_, compile(compiler()).data());
    for (std::size_t i = 0; i < kernels_.size(); ++i)
        call(functions_.get_function, &kernels_.at(i), module_, kernel_names.at(i));
}

void ModuleRuntime::unload() const {
    if (module_ != nullptr)
        attempt(functions_.unload_module, module_);
}

void ModuleRuntime::launch(const Launch& launch) {
    std::array<const void*, 3> arguments = {&launch.state.address, &launch.first, &launch.second};
    call(functions_.launch, function_of(launch.kernel), launch.groups, 1U, 1U, 1U, 1U, 1U, 0U,
         stream_, arguments.data(), nullptr);
}

void ModuleRuntime::then(std::function<void()> function) {
    using Callback = std::function<void()>;
    if (is_capturing()) {
        const auto run = +[](Callback* kept) { (*kept)(); };
        return call(functions_.launch_host_function, stream_, run,
                    &graph_functions_.emplace_back(std::move(function)));
    }
    auto once = std::make_unique<Callback>(std::move(function));
    const auto run = +[](Callback* given) { (*std::unique_ptr<Callback>(given))(); };
    call(functions_.launch_host_function, stream_, run, once.get());
    static_cast<void>(once.release());
}

void ModuleRuntime::finish() { call(functions_.synchronize, stream_); }

} // namespace p2p::detail
