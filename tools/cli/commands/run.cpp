// SPDX-License-Identifier: MIT
// gpup2p run: starts an OpenCL program with the layer, through OPENCL_LAYERS if the program's
// loader supports that, and otherwise through LD_PRELOAD.
#include "support/command.hpp"
#include "support/json.hpp"
#include "support/loader.hpp"
#include "support/opencl.hpp"

#include <unistd.h>

#include <cstring>

namespace cli {

namespace {

/// Returns the variable's colon-separated list, with `layer` appended unless it is already there.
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
        options.text("--peer", peer_, "The card to use; sets GPUP2P_PEER");
        options.choice("--method", method_, "How to load the layer", {"auto", "layer", "preload"});
        options.flag("--dry-run", dry_run_,
                     "Print the variable that would be set, without starting the program");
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
            throw std::runtime_error(
                std::string(variable) + " cannot contain the path " + layer +
                ": install gpup2p in a directory whose path has no colon or space");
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
        // In ROCm's direct dispatch mode, a pending wait blocks every OpenCL queue that shares its
        // hardware queue, and there are only four of those by default. The layer cannot raise the
        // limit, because ROCm reads it first. A GPU runs 24 queues at once, so 16 leaves room for
        // ROCm's own.
        ::setenv("GPU_MAX_HW_QUEUES", "16", 0);
        if (!peer_.empty())
            ::setenv("GPUP2P_PEER", peer_.c_str(), 1);
        const std::vector<char*> argv = to_argv(program_);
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
