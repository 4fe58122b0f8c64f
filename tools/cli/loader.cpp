// SPDX-License-Identifier: MIT
#include "loader.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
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
    int ends[2];
    if (::pipe2(ends, O_CLOEXEC) != 0)
        return {};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    const char* argv[] = {"ldd", "--", program.c_str(), nullptr};
    pid_t child = 0;
    const int error =
        ::posix_spawnp(&child, "ldd", &actions, nullptr, const_cast<char**>(argv), environ);
    posix_spawn_file_actions_destroy(&actions);
    ::close(ends[1]);
    std::string text;
    char part[4096];
    for (ssize_t size = 0; (size = ::read(ends[0], part, sizeof part)) > 0;)
        text.append(part, size);
    ::close(ends[0]);
    if (error == 0)
        ::waitpid(child, nullptr, 0);
    return text;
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
