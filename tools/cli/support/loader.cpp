// SPDX-License-Identifier: MIT
#include "loader.hpp"

#include "child.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace cli {
namespace {

namespace fs = std::filesystem;

std::string find_program(const std::string& name) {
    const char* search = std::getenv("PATH");
    std::istringstream folders(search != nullptr ? search : "");
    for (std::string folder;
         name.find('/') == std::string::npos && getline(folders, folder, ':');) {
        if (const fs::path path = fs::path(folder) / name; ::access(path.c_str(), X_OK) == 0)
            return path;
    }
    return name;
}

/// Returns the output of ldd for `program`. For a script, it lists no libraries.
std::string libraries_of(const std::string& program) {
    try {
        return output_of({"ldd", "--", program}, std::chrono::minutes(1), true);
    } catch (const std::runtime_error&) {
        return {};
    }
}

} // namespace

std::string find_loader(const std::string& program) {
    std::istringstream lines(libraries_of(find_program(program)));
    for (std::string line; getline(lines, line);) {
        const std::size_t from = line.find(" => ");
        const std::size_t to = line.rfind(" (0x");
        if (line.starts_with("\tlibOpenCL.so") && from < to && to != std::string::npos)
            return line.substr(from + 4, to - from - 4);
    }
    link_map* loaded = nullptr;
    if (void* loader = ::dlopen("libOpenCL.so.1", RTLD_LAZY))
        ::dlinfo(loader, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
    return loaded != nullptr ? loaded->l_name : "";
}

// Loaders have no function that reports this, but one that supports layers must contain the name of
// the environment variable.
bool takes_layers(const std::string& loader) {
    std::ostringstream bytes;
    bytes << std::ifstream(loader, std::ios::binary).rdbuf();
    return bytes.str().find("OPENCL_LAYERS") != std::string::npos;
}

} // namespace cli
