// SPDX-License-Identifier: MIT
// gpup2p doctor: reports whether a card can reach a GPU, on this machine or in a saved dump or
// report.
#include "support/command.hpp"
#include "report.hpp"
#include "support/input.hpp"

#ifdef GPUP2P_HAS_REPORT
#include "archive.hpp"
#include "saved.hpp"
#endif

#include <unistd.h>

#include <cstdio>

namespace {

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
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
        std::string bytes = cli::read_input(from_);
#ifdef GPUP2P_HAS_REPORT
        doctor::Unpacked unpacked = doctor::unpack(bytes, doctor::saved_name);
        if (unpacked.is_archive) {
            const doctor::Saved saved = doctor::read_saved(unpacked.bytes);
            doctor::Report result = saved.analyse(peer_, gpu_);
            result.saved = true;
            return show(result);
        }
        bytes = std::move(unpacked.bytes);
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
