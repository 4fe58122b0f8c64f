// SPDX-License-Identifier: MIT
// gpup2p run: starts an OpenCL program with the layer, in the way that its loader allows.
#include "command.hpp"
#include "json.hpp"
#include "opencl.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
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

/// What ldd says of `program`; nothing for a script.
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

/// The loader that the program links, which an RPATH may choose; or else the one it would dlopen.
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

/// No loader has a call that tells, but one that takes layers has to name the variable.
bool takes_layers(const std::string& loader) {
    std::ostringstream bytes;
    bytes << std::ifstream(loader, std::ios::binary).rdbuf();
    return bytes.str().find("OPENCL_LAYERS") != std::string::npos;
}

/// The variable's list with `layer` at its end.
std::string with_layer(const char* variable, const std::string& layer) {
    const char* old = std::getenv(variable);
    std::string list = old != nullptr ? old : "";
    if ((":" + list + ":").find(":" + layer + ":") != std::string::npos)
        return list;
    return list.empty() ? layer : list + ":" + layer;
}

class Run final : public Command {
public:
    void declare(Options& options) override {
        options.text("--peer", peer_, "The card, for GPUP2P_PEER");
        options.choice("--method", method_, "How to load the layer", {"auto", "layer", "preload"});
        options.flag("--dry-run", dry_run_, "Say what would be set, and start nothing");
        options.list("PROGRAM", program_, "The program and its arguments, after --");
    }

    int run() override {
        if (program_.empty())
            throw UsageError("no program was given: use gpup2p run -- PROGRAM");
        const std::string layer = layer_path();
        const std::string loader = find_loader(program_.front());
        if (method_ == "auto")
            method_ = takes_layers(loader) ? "layer" : "preload";
        const char* variable = method_ == "layer" ? "OPENCL_LAYERS" : "LD_PRELOAD";
        if (layer.find_first_of(method_ == "layer" ? ":" : ": ") != std::string::npos)
            throw std::runtime_error(std::string(variable) + " cannot hold the path " + layer +
                                     ": install gpup2p in a folder with a plainer name");
        const std::string value = with_layer(variable, layer);

        if (json)
            print({{"method", method_},
                   {"loader", loader},
                   {"variable", variable},
                   {"value", value}});
        else if (dry_run_)
            std::cout << printable(variable + ("=" + value)) << '\n';
        std::cout.flush();
        if (dry_run_)
            return 0;

        ::setenv(variable, value.c_str(), 1);
        if (!peer_.empty())
            ::setenv("GPUP2P_PEER", peer_.c_str(), 1);
        std::vector<char*> argv;
        argv.reserve(program_.size() + 1);
        for (std::string& word : program_)
            argv.push_back(word.data());
        argv.push_back(nullptr);
        ::execvp(argv.front(), argv.data());
        const int error = errno;
        std::cerr << "gpup2p: cannot run " << printable(program_.front()) << ": "
                  << std::strerror(error) << '\n';
        return error == ENOENT ? 127 : 126;
    }

private:
    std::string peer_;
    std::string method_ = "auto";
    bool dry_run_ = false;
    std::vector<std::string> program_;
};

const Register<Run> registered(45, "run",
                               "Start an OpenCL program with cl_amd_bus_addressable_memory");

} // namespace

} // namespace cli
