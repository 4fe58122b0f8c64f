// SPDX-License-Identifier: MIT
// gpup2p verify: runs a command that starts the card, and says whether the transfer was right.
#include "support/dump_file.hpp"
#include "support/verify/settings.hpp"

#include <p2p/ring.hpp>

#include <system_error>

namespace cli::verify {

namespace {

class Verify final : public Command {
public:
    void declare(Options& options) override {
        settings_.declare_transfer(options, true);
        options.path("--dump", dump_path_,
                     "Save the buffer to this file (default: a temporary file, after a failure)");
        options.flag("--read", settings_.read,
                     "Test reads too: the card must copy GPUP2P_SOURCE to GPUP2P_SURFACE");
        // Each slot is a pin of its own, between two guards.
        options.number("--ring", settings_.slots, "Test a ring with this many slots", 1, 1024);
        options.number("--frames", settings_.frames,
                       "The number of frames in a ring's test (default: at least 64)", 1,
                       1U << 30U);
        options.text("--start", settings_.start,
                     "The marker's first value (default: 0, or for a ring one just below 2^32)");
        options.text("--credit-register", settings_.credit_register, credit_register_help);
        options.flag("--scatter", settings_.scatter,
                     "Accept a buffer that is not contiguous on the bus");
        settings_.memory.declare(options);
    }

    int run() override {
        settings_.check();
        std::optional<DumpFile> dump;
        if (!dump_path_.empty())
            dump.emplace(dump_path_);
        Hold hold;
        const p2p::Peer card = settings_.memory.open();
        if (card.info().kind == p2p::PeerKind::software)
            throw p2p::Error(p2p::Reason::unsupported, "a command cannot reach the software peer",
                             "use a real card, or one of the lab's");

        Report report;
        try {
            (settings_.slots != 0 ? verify_ring : verify_transfer)(card, settings_, hold, report);
        } catch (const p2p::Error& error) {
            if (!report.started)
                throw;
            report.findings.insert(report.findings.begin(),
                                   {"pin_lost", std::string(error.what()) + "."});
        }

        // The diagnosis matters more than the dump, so it is printed even if the disk is full.
        bool saved = true;
        try {
            if (!dump && !report.findings.empty() && !report.dump.empty())
                dump.emplace(dump_path_ = new_temporary_file("gpup2p-verify", ".bin"));
            if (dump)
                dump->save(report.dump);
        } catch (const std::system_error& error) {
            std::cerr << "gpup2p: " << printable(error.what()) << '\n';
            dump_path_.clear();
            saved = false;
        }
        json ? print_json(report) : print_text(report);
        return report.findings.empty() && saved ? 0 : 1;
    }

private:
    void print_json(const Report& report) const {
        Json findings = Json::array();
        for (const Finding& finding : report.findings)
            findings.push_back(
                {{"code", finding.code},
                 {"message", finding.message},
                 {"offset", finding.offset},
                 {"bytes", finding.bytes},
                 {"address", finding.address ? Json(to_string(*finding.address)) : Json()}});
        print({{"passed", findings.empty()},
               {"diagnosis", findings.empty() ? Json() : findings[0]["code"]},
               {"findings", findings},
               {"frame", report.frame},
               {"notes", report.notes},
               {"dump", dump_path_.empty() ? Json() : Json(dump_path_)}});
    }

    void print_text(const Report& report) const {
        if (report.findings.empty())
            std::cout << "PASSED: " << report.summary << '\n';
        const std::string failed =
            "FAILED" + (report.frame ? " at frame " + std::to_string(*report.frame) : "") + ": ";
        for (const Finding& finding : report.findings)
            std::cout << (&finding == report.findings.data() ? failed : "Also: ")
                      << printable(finding.message) << '\n';
        for (const std::string& note : report.notes)
            std::cout << note << '\n';
        if (!dump_path_.empty())
            std::cout << "The dump is in " << printable(dump_path_) << '\n';
    }

    Settings settings_;
    std::string dump_path_;
};

const Register<Verify> verify(31, "verify", "Check a card's transfer, and diagnose a wrong one");

} // namespace

} // namespace cli::verify
