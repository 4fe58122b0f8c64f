// SPDX-License-Identifier: MIT
#include <p2p/internal/gpu_calls.hpp>

#include <filesystem>

namespace p2p::detail {

namespace {

void* open_first(const LibraryNames& names, int flags) {
    for (const std::string& name : names) {
        if (void* const library = ::dlopen(name.c_str(), RTLD_NOW | flags))
            return library;
    }
    return nullptr;
}

} // namespace

void* find_loaded(const LibraryNames& names) { return open_first(names, RTLD_NOLOAD); }

void* load_library(const LibraryNames& names) { return open_first(names, 0); }

std::string library_file(const char* name, const char* function) {
    void* const library = load_library({name});
    Dl_info info = {};
    if (library == nullptr || ::dladdr(::dlsym(library, function), &info) == 0)
        return {};
    std::error_code ignored;
    return std::filesystem::canonical(info.dli_fname, ignored);
}

void throw_failed_call(const char* function, int status, StatusNamer namer) {
    if (status == missing_function)
        throw Error(Reason::unsupported, std::string("the GPU's runtime has no ") + function,
                    "use ROCm 5.7 or CUDA 11, or later");
    const char* name = nullptr;
    if (namer != nullptr)
        namer(status, &name);
    throw Error(status == gpu::out_of_memory ? Reason::allocation_failed : Reason::runtime_failed,
                std::string(function) + " failed with error " + std::to_string(status) +
                    (name != nullptr ? " (" + std::string(name) + ")" : ""));
}

} // namespace p2p::detail
