// SPDX-License-Identifier: MIT
// ROCm compiles its copy kernels in every process, which takes half a minute under emulation. From
// 6.4 its compiler, comgr, keeps results in AMD_COMGR_CACHE_DIR. This does the same for 5.7.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>

namespace {

using Handle = std::uint64_t;

template <typename... Args>
int try_comgr(const std::string& name, Args... args) {
    static void* const library = ::dlopen("libamd_comgr.so.2", RTLD_NOW | RTLD_NOLOAD);
    return reinterpret_cast<int (*)(Args...)>(::dlsym(library, ("amd_comgr_" + name).c_str()))(
        args...);
}

template <typename... Args>
void comgr(const std::string& name, Args... args) {
    if (try_comgr(name, args...) != 0)
        throw std::runtime_error("amd_comgr_" + name + " failed");
}

/// Calls a comgr getter twice: first for the size, and then for the data.
template <typename... Args>
std::string text_of(const char* getter, Args... args) {
    std::size_t size = 0;
    if (try_comgr(getter, args..., &size, nullptr) != 0)
        return {};
    std::string text(size, '\0');
    comgr(getter, args..., &size, text.data());
    return text;
}

/// Each item is "KIND NAME_SIZE SIZE\n", its name and its bytes.
std::string serialise(Handle set) {
    constexpr int last_kind = 9;
    std::string out;
    for (int kind = 1; kind <= last_kind; ++kind) {
        std::size_t count = 0;
        comgr("action_data_count", set, kind, &count);
        for (std::size_t i = 0; i < count; ++i) {
            Handle data = 0;
            comgr("action_data_get_data", set, kind, i, &data);
            const std::string name = text_of("get_data_name", data);
            const std::string bytes = text_of("get_data", data);
            comgr("release_data", data);
            if (bytes.empty()) // an empty log, which set_data would reject
                continue;
            out += std::to_string(kind) + ' ' + std::to_string(name.size()) + ' ' +
                   std::to_string(bytes.size()) + '\n';
            out.append(name).append(bytes);
        }
    }
    return out;
}

void restore(std::istream& in, Handle set) {
    int kind = 0;
    for (std::size_t name_size = 0, size = 0; in >> kind >> name_size >> size;) {
        std::string both(name_size + size, '\0');
        in.ignore().read(both.data(), std::streamsize(both.size()));
        Handle data = 0;
        comgr("create_data", kind, &data);
        comgr("set_data_name", data, both.c_str());
        comgr("set_data", data, size, both.data() + name_size);
        comgr("data_set_add", set, data);
        comgr("release_data", data);
    }
}

std::string key_of(int action, Handle info, Handle inputs) {
    int language = 0;
    std::size_t options = 0;
    try_comgr("action_info_get_language", info, &language);
    try_comgr("action_info_get_option_list_count", info, &options);
    std::string all = serialise(inputs) + text_of("action_info_get_isa_name", info);
    for (std::size_t i = 0; i < options; ++i)
        all += text_of("action_info_get_option_list_item", info, i);
    return std::to_string(action) + '-' + std::to_string(language) + '-' +
           std::to_string(std::hash<std::string>()(all));
}

} // namespace

extern "C" int amd_comgr_do_action(int action, Handle info, Handle inputs, Handle results) {
    const char* folder = std::getenv("AMD_COMGR_CACHE_DIR");
    if (!folder)
        return try_comgr("do_action", action, info, inputs, results);
    const std::string path = std::string(folder) + '/' + key_of(action, info, inputs);
    if (std::ifstream cached(path, std::ios::binary); cached) {
        restore(cached, results);
        return 0;
    }

    const int status = try_comgr("do_action", action, info, inputs, results);
    const std::string draft = path + '.' + std::to_string(::gettid());
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    if (status == 0 && (std::ofstream(draft, std::ios::binary) << serialise(results)).flush())
        std::filesystem::rename(draft, path, ignored);
    return status;
}
