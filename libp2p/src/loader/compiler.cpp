// SPDX-License-Identifier: MIT
// Compiles GPU kernels with hipRTC or NVRTC.
#include <p2p/internal/gpu_device.hpp>

#include <filesystem>
#include <map>

namespace p2p::detail::gpu {

namespace {

LibraryNames libraries_of(GpuApi api) {
    if (api == GpuApi::cuda)
        return {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so",
                "/usr/local/cuda/lib64/libnvrtc.so"};
    // hipRTC must match HIP, and lies beside it. Until ROCm 6, HIP also contained it.
    Dl_info hip = {};
    ::dladdr(reinterpret_cast<void*>(calls(api).launch.pointer), &hip);
    const std::filesystem::path path = hip.dli_fname;
    const std::string file = path.filename();
    const std::string name = "libhiprtc" + file.substr(std::min(file.find(".so"), file.size()));
    return {name, path.parent_path() / name, path};
}

std::string run_compiler(GpuApi api, const std::string& architecture, const std::string& source) {
    const bool is_hip = api == GpuApi::hip;
    const std::string title = is_hip ? "hipRTC" : "NVRTC";
    const LibraryNames names = libraries_of(api);
    CompilerCalls rtc;
    if (void* const library = load_library(names)) {
#define BIND(member, hip, cuda, ...) bind(rtc.member, library, is_hip ? #hip : #cuda, nullptr);
        P2P_COMPILER_FUNCTIONS(BIND)
    }
    Handle program = nullptr;
    if (rtc.create.attempt(&program, source.c_str(), "gpup2p", 0, nullptr, nullptr) != 0)
        throw Error(Reason::unsupported,
                    title + " (" + names.front() + "), which compiles the wait, was not found",
                    "install it, or add its folder to the library path");

    // hipRTC finds the architecture by itself only if HIP's development files are installed.
    const std::string target = (is_hip ? "--offload-arch=" : "-arch=") + architecture;
    const char* option = target.c_str();
    const bool built = rtc.compile.attempt(program, 1, &option) == 0;
    std::size_t size = 0;
    (built ? rtc.code_size : rtc.log_size).attempt(program, &size);
    std::string result(size, '\0');
    (built ? rtc.code : rtc.log).attempt(program, result.data());
    rtc.destroy.attempt(&program);
    if (!built)
        throw Error(Reason::unsupported, title + " cannot compile the wait: " + result.c_str());
    return result;
}

} // namespace

Owned Device::build(const std::string& source) const {
    const std::string target = architecture();
    const Locked<std::map<std::pair<std::string, std::string>, std::string>> binaries;
    std::string& binary = (*binaries)[{target, source}];
    if (binary.empty())
        binary = run_compiler(api, target, source);
    return make(calls.unload_module, calls.load_module, binary.data());
}

} // namespace p2p::detail::gpu
