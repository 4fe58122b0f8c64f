// SPDX-License-Identifier: MIT
// gpup2p run: starts an OpenCL program with the layer. Some loaders ignore OPENCL_LAYERS, and some
// programs bypass LD_PRELOAD, so it sets both.
#include "support/command.hpp"
#include "support/inventory/machine.hpp"
#include "support/opencl.hpp"

#include <unistd.h>

#include <cstring>

namespace cli {

namespace {

class Run final : public Command {
public:
    void declare(Options& options) override {
        options.text("--peer", peer_, "The card to use; sets GPUP2P_PEER");
        options.choice("--method", method_, "How to load the layer", {"auto", "layer", "preload"});
        options.flag("--dry-run", dry_run_,
                     "Print the variables that would be set, without starting the program");
        options.list("PROGRAM", program_, "The program and its arguments, after --");
    }

    int run() override {
        if (program_.empty())
            throw UsageError("no program was given: use gpup2p run -- PROGRAM");
        const Json variables = layer_variables();
        if (json)
            print({{"method", variables.size() == 1 ? method_ : "both"},
                   {"loader", inventory::opencl_loader()},
                   {"variable", variables.begin().key()},
                   {"value", variables.front()},
                   {"variables", variables}});
        for (const auto& each : variables.items()) {
            const std::string value = each.value();
            ::setenv(each.key().c_str(), value.c_str(), 1);
            if (dry_run_ && !json)
                std::cout << printable(each.key() + "=" + value) << '\n';
        }
        if (dry_run_)
            return 0;

        // AddressSanitizer ends a program in which another library is loaded before its own. That
        // guards its malloc(), which the layer does not replace.
        if (variables.contains("LD_PRELOAD"))
            ::setenv("ASAN_OPTIONS", list_with("ASAN_OPTIONS", "verify_asan_link_order=0").c_str(),
                     1);
        // In ROCm's direct dispatch mode, a pending wait blocks every OpenCL queue that shares its
        // hardware queue, and there are only four of those by default. The layer cannot raise the
        // limit, because ROCm reads it first. A GPU runs 24 queues at once, so 16 leaves room for
        // ROCm's own.
        ::setenv("GPU_MAX_HW_QUEUES", "16", 0);
        if (!peer_.empty())
            ::setenv("GPUP2P_PEER", peer_.c_str(), 1);
        std::vector<char*> argv(program_.size() + 1);
        std::ranges::transform(program_, argv.begin(),
                               [](std::string& word) { return word.data(); });
        ::execvp(argv.front(), argv.data());
        const int error = errno;
        std::cerr << "gpup2p: cannot run " << printable(program_.front()) << ": "
                  << std::strerror(error) << '\n';
        return error == ENOENT ? 127 : 126;
    }

private:
    Json layer_variables() {
        const std::string layer = layer_path();
        // Only LD_PRELOAD is split at spaces as well as at colons.
        if (method_ == "auto" && layer.find(' ') != std::string::npos)
            method_ = "layer";
        if (layer.find_first_of(method_ == "layer" ? ":" : ": ") != std::string::npos)
            throw std::runtime_error(
                "a list of libraries cannot contain the path " + layer +
                ": install gpup2p in a directory whose path has no colon or space");
        Json variables;
        if (method_ != "preload")
            variables["OPENCL_LAYERS"] = list_with("OPENCL_LAYERS", layer);
        if (method_ != "layer")
            variables["LD_PRELOAD"] = list_with("LD_PRELOAD", layer);
        return variables;
    }

    std::string peer_;
    std::string method_ = "auto";
    bool dry_run_ = false;
    std::vector<std::string> program_;
};

const Register<Run> registered(45, "run",
                               "Start an OpenCL program with cl_amd_bus_addressable_memory");

} // namespace

} // namespace cli
