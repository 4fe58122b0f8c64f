// SPDX-License-Identifier: MIT
// CPU stand-ins for the kernels that move the tests' data. Any other kernel does nothing.
#include "sim.hpp"

#include <dlfcn.h>

#include <cstring>

namespace sim {

namespace {

using Handle = std::uint64_t;

template <typename... Args>
void hsa(const char* name, Args... args) {
    static void* const runtime = ::dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (reinterpret_cast<int (*)(Args...)>(::dlsym(runtime, name))(args...) != 0)
        die(std::string(name) + " failed");
}

std::string name_of(std::uint64_t kernel_object) {
    constexpr std::uint16_t amd_loader_extension = 0x201;
    constexpr int name_length = 1;
    constexpr int name_bytes = 2;
    constexpr int object_address = 22;
    struct {
        void* others[2];
        int (*query_executable)(std::uint64_t address, Handle* executable);
    } loader = {};
    hsa("hsa_system_get_major_extension_table", amd_loader_extension, std::uint16_t{1},
        sizeof loader, &loader);

    struct Search {
        std::uint64_t object;
        std::string name;
    } search = {kernel_object, "unknown"};
    const auto visit = +[](Handle, Handle symbol, Search* state) {
        constexpr int kind = 0;
        constexpr std::uint32_t kernel = 1;
        std::uint32_t word = 0;
        std::uint64_t object = 0;
        hsa("hsa_executable_symbol_get_info", symbol, kind, &word);
        if (word == kernel)
            hsa("hsa_executable_symbol_get_info", symbol, object_address, &object);
        if (object == state->object) {
            hsa("hsa_executable_symbol_get_info", symbol, name_length, &word);
            state->name.resize(word);
            hsa("hsa_executable_symbol_get_info", symbol, name_bytes, state->name.data());
        }
        return 0;
    };
    if (Handle executable = 0; loader.query_executable(kernel_object, &executable) == 0)
        hsa("hsa_executable_iterate_symbols", executable, visit, &search);
    return search.name.substr(0, search.name.find(".kd"));
}

template <typename T>
T* array_at(std::uint64_t address, std::uint64_t count) {
    return reinterpret_cast<T*>(translate(address, count * sizeof(T)));
}

void copy(std::uint64_t to, std::uint64_t from, std::uint64_t size) {
    if (size != 0)
        std::memmove(translate(to, size), translate(from, size), size);
}

/// ROCr's own, from amd_blit_kernel.cpp. Which one it is shows in the addresses' alignment.
void rocr_copy(const std::uint64_t* args) {
    const std::uint64_t end = (args[0] ^ args[1]) % 4 == 0 ? args[8] : args[4];
    copy(args[1], args[0], end - args[0]);
}

void clr_copy(const std::uint64_t* args) {
    // In 6.4 the fourth word holds the size of a unit; in 5.7, an offset.
    if (args[4] == args[1] + args[2] - args[2] % std::max<std::uint64_t>(args[3] >> 32U, 1))
        copy(args[1], args[0], args[2]);
    else
        copy(args[1] + args[3], args[0] + args[2], (args[4] - 1) * 4 + std::uint32_t(args[5]));
}

/// The kernel of tests/ocl and of the examples.
void add(const std::uint64_t* args, std::uint32_t items) {
    auto* to = array_at<std::uint32_t>(args[0], items);
    const auto* from = array_at<std::uint32_t>(args[1], items);
    for (std::uint32_t i = 0; i < items; ++i)
        to[i] = from[i] + std::uint32_t(args[2]);
}

} // namespace

std::string stand_in(std::uint64_t kernel_object, std::uint64_t arguments, std::uint32_t items) {
    const auto* args = array_at<std::uint64_t>(arguments, 0);
    // ROCr's kernels lie in system memory. Asking the loader about them can deadlock: it holds its
    // lock while it uploads code with them.
    if (!in_vram(kernel_object)) {
        rocr_copy(args);
        return "rocr_copy";
    }
    std::string name = name_of(kernel_object);
    if (name == "__amd_rocclr_copyBuffer")
        clr_copy(args);
    else if (name == "gpup2p_address")
        *array_at<std::uint64_t>(args[1], 1) = args[0];
    else if (name == "add")
        add(args, items);
    return name;
}

} // namespace sim
