// SPDX-License-Identifier: MIT
// gpup2p doctor: reports whether a card can reach a GPU, on this machine or in a saved dump or
// report.
#include "support/command.hpp"
#include "report.hpp"

#ifdef GPUP2P_HAS_REPORT
#include "archive.hpp"
#include "saved.hpp"
#endif

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <memory>

namespace {

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

/// Stops reading just after max_dump_size, so that an endless input is rejected too.
std::string read_input(const std::string& path) {
    const auto close = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close)> file(
        path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
    std::string bytes;
    std::array<char, 65536> block{};
    while (file && !std::feof(file.get()) && !std::ferror(file.get()) &&
           bytes.size() <= doctor::max_dump_size)
        bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (!file || std::ferror(file.get()))
        throw cli::UsageError("cannot read " + path + ": " + std::strerror(errno));
    return bytes;
}

class Doctor final : public cli::Command {
public:
    void declare(cli::Options& options) override {
        options.text("--peer", peer_, "The card, by PCI address or vendor:device");
        options.text("--gpu", gpu_, "The GPU, by PCI address or vendor:device");
        options.text("--from", from_,
                     "Analyse the output of `lspci -vvvxxxx` or of `gpup2p report`; use - for "
                     "standard input");
    }

    int run() override {
        cli::promise_no_dma();
        if (from_ == this_machine) {
            doctor::take_defaults(peer_, gpu_);
            return show(doctor::analyse(inventory::read_live(), peer_, gpu_, doctor::try_pin));
        }
        std::string bytes = read_input(from_);
#ifdef GPUP2P_HAS_REPORT
        if (bytes.size() <= doctor::max_dump_size) {
            doctor::Unpacked unpacked = doctor::unpack(bytes, doctor::saved_name);
            if (unpacked.is_archive) {
                const doctor::Saved saved = doctor::read_saved(unpacked.bytes);
                doctor::Report result = saved.analyse(peer_, gpu_);
                result.saved = true;
                return show(result);
            }
            bytes = std::move(unpacked.bytes);
        }
#endif
        return show(doctor::analyse(doctor::read_dump(bytes), peer_, gpu_));
    }

private:
    [[nodiscard]] int show(const doctor::Report& report) const {
        const bool colour = ::isatty(STDOUT_FILENO) != 0 && environment("NO_COLOR").empty() &&
                            environment("TERM") != "dumb";
        std::fputs((json ? to_json(report) : to_text(report, colour)).c_str(), stdout);
        return report.works() ? 0 : 1;
    }

    /// The value of `from_` if --from is not given. No argument can contain a NUL, so this is
    /// distinct from `--from ""`.
    static constexpr std::string_view this_machine{"\0", 1};

    std::string peer_;
    std::string gpu_;
    std::string from_{this_machine};
};

} // namespace

void doctor::take_defaults(std::string& peer, std::string& gpu) {
    if (peer.empty() && environment("GPUP2P_PEER") != "software")
        peer = environment("GPUP2P_PEER");
    if (gpu.empty())
        gpu = environment("GPUP2P_GPU");
}

namespace {

const cli::Register<Doctor> registered(5, "doctor",
                                       "Check whether a card can reach a GPU, and suggest fixes");

} // namespace
