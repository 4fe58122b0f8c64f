// SPDX-License-Identifier: MIT
// gpup2p selftest: runs the checks for each route, and writes a report.
#include "session.hpp"
#include "support/describe.hpp"
#include "support/dump_file.hpp"
#include "support/inventory/machine.hpp"

#include <p2p/internal/pci.hpp>
#include <p2p/internal/routes.hpp>

#include <sys/utsname.h>

#include <iomanip>

namespace cli::selftest {

namespace {

using p2p::Reason;
using p2p::Route;

/// Returns whether the error only means that this machine does not support the route.
bool is_not_offered(Route route, Reason reason) {
    switch (reason) {
    case Reason::route_missing:
    case Reason::no_p2pdma:
    case Reason::foreign_exporter:
    case Reason::out_of_tree_driver:
    case Reason::needs_gpu_address:
    case Reason::no_rocm:
        return true;
    case Reason::system_ram:
    case Reason::peer2peer_cleared:
    case Reason::map_refused:
        return route == Route::dmabuf;
    default:
        return false;
    }
}

/// Returns "vendor:device", which identifies the model but not the individual card.
std::string model_of(const p2p::PciAddress& device) {
    return inventory::id_of({.vendor = p2p::detail::pci::read_id(device, "vendor"),
                             .device = p2p::detail::pci::read_id(device, "device")});
}

class Selftest final : public Command {
public:
    void declare(Options& options) override {
        options.text("--peer", peer_name_, "The card to pin for; only COMMAND accesses it");
        options.gpu(gpu_name_);
        options.number("--rounds", rounds_, "The number of frames to send (default 1000)", 1,
                       1'000'000);
        options.path("--report", path_, "Where to write the report (default gpup2p-selftest.json)");
        dma_.declare_transfer(options, false);
    }

    int run() override {
        if (!dma_.command.empty() || !(dma_.size + dma_.expect + dma_.pattern).empty())
            dma_.check();
        promise_no_dma();
        std::optional<DumpFile> file;
        const std::string whereabouts = open_report(file);
        utsname system = {};
        ::uname(&system);
        report_ = {{"passed", true},
                   {"version", GPUP2P_VERSION},
                   {"kernel", system.release},
                   {"peer", nullptr},
                   {"gpu", nullptr},
                   {"steps", Json::array()},
                   {"cache_flush", "not proven"},
                   {"skipped", Json::array()}};

        if (step("open", [&] { return open(); }))
            try_routes(peer_.value(), gpu_);

        const std::string text = json_text(report_, 2);
        if (file)
            file->save(std::as_bytes(std::span(text)));
        const bool passed = report_["passed"];
        if (json)
            print(report_);
        else
            std::cout << (passed ? "PASSED" : "FAILED") << ". " << limits() << ' '
                      << printable(whereabouts) << '\n';
        return passed ? 0 : 1;
    }

private:
    /// Returns a sentence about where the report will be. The test runs even in a read-only folder,
    /// unless --report asks for a file that cannot be written.
    std::string open_report(std::optional<DumpFile>& file) const {
        const std::string path = path_.empty() ? "gpup2p-selftest.json" : path_;
        try {
            file.emplace(path);
            return "The report is in " + path;
        } catch (const std::system_error& error) {
            if (!path_.empty())
                throw;
            return "No report was saved (" + error.code().message() + "): use --report or --json.";
        }
    }

    /// Describes what the run did not verify.
    [[nodiscard]] std::string limits() const {
        const std::string skipped =
            joined(report_["skipped"].get<std::vector<std::string>>(), ", ");
        return "The cache flush is " + report_["cache_flush"].get<std::string>() + ". " +
               (skipped.empty() ? "" : "Skipped: " + skipped + ". ") +
               (dma_tried_ ? "The card's own DMA was tried." : "The card's own DMA was not tried.");
    }

    std::string open() {
        const p2p::Peer& peer = peer_.emplace(p2p::Peer::open(peer_name_));
        gpu_ = chosen_gpu(peer, gpu_name_);
        const p2p::PeerInfo info = peer.info();
        report_["peer"] = to_json(info);
        report_["peer"]["model"] = info.address ? model_of(*info.address) : "";
        report_["gpu"] = to_json(gpu_);
        report_["gpu"]["model"] = model_of(gpu_.address);
        return "peer " + peer.name() + ", GPU " + to_string(gpu_.address);
    }

    void try_routes(const p2p::Peer& peer, const p2p::Gpu& gpu) {
        std::optional<Route> first;
        for (const auto& each : p2p::detail::routes_by_priority) {
            const Route route = each.route;
            const std::string by = " by " + std::string(to_string(route));
            std::optional<p2p::Pin> pin;
            const auto make_pin = [&] {
                const auto& info =
                    pin.emplace(p2p::Pin::vram(peer, gpu, frame_size, {.route = route})).info();
                return describe_placement(info) + ", path " +
                       (info.trusted_path ? "trusted" : "unverified");
            };
            if (step("pin" + by, make_pin, route) &&
                step(
                    "bytes" + by, [&] { return check_bytes(pin.value()); }, route))
                first = first.value_or(route);
        }
        if (!first) {
            record("any route", "fail",
                   "no route can pin VRAM here; `gpup2p doctor` explains what to change");
            return;
        }
        const Subject subject = {peer, gpu, *first, rounds_};
        step("markers", [&] { return check_markers(subject); });
        const std::optional<Session> session = try_kernels(subject);
        if (dma_.command.empty())
            return;
        promise_no_dma(false); // it takes effect when the card is opened again
        check_card(
            try_card(subject) && session ? &*session : nullptr, subject, dma_,
            [this](const std::string& name, const auto& check) { return step(name, check); });
    }

    bool try_card(const Subject& subject) {
        dma_.memory.gpu = to_string(subject.gpu.address);
        dma_.memory.route = to_string(subject.route);
        Hold hold;
        verify::Report result;
        try {
            verify::verify_transfer(p2p::Peer::open(peer_name_), dma_, hold, result);
        } catch (const p2p::Error& error) {
            result.findings = {{std::string(to_string(error.reason())), error.what()}};
        } catch (const std::exception& error) {
            result.findings = {{"system_error", error.what()}};
        }
        dma_tried_ = result.started;
        if (result.findings.empty())
            record("card's DMA", "pass", result.summary);
        else
            record("card's DMA", "fail", result.findings[0].message, result.findings[0].code);
        return result.findings.empty();
    }

    /// Returns the session, if its kernels run.
    std::optional<Session> try_kernels(const Subject& subject) {
        std::optional<Session> session;
        const bool kernels_run = step(
            "kernel reads", [&] { return check_kernel_reads(session.emplace(subject), rounds_); });
        const auto running = [&]() -> const Session& {
            return kernels_run ? session.value() : throw Unavailable("it needs the kernel reads");
        };
        const bool verified = step("cache flush", [&] {
            try {
                return check_cache_flush(running(), rounds_);
            } catch (const Unavailable& error) {
                throw Unavailable(std::string("not proven: ") + error.what());
            }
        });
        if (verified)
            report_["cache_flush"] = "proven";
        step("gpu wait", [&] { return check_gpu_wait(running(), subject); });
        return kernels_run ? session : std::nullopt;
    }

    /// Runs one check, records its result and returns whether it passed. If `route` names a route
    /// that this machine does not support, the check is recorded as skipped.
    bool step(const std::string& name, const std::function<std::string()>& check,
              Route route = Route::automatic) {
        try {
            record(name, "pass", check());
            return true;
        } catch (const Unavailable& error) {
            record(name, "skip", error.what());
        } catch (const p2p::Error& error) {
            const bool skip = route != Route::automatic && is_not_offered(route, error.reason());
            record(name, skip ? "skip" : "fail", error.what(), to_string(error.reason()));
        } catch (const std::exception& error) {
            record(name, "fail", error.what());
        }
        return false;
    }

    void record(const std::string& name, const std::string& result, const std::string& detail,
                const Json& reason = nullptr) {
        report_["steps"].push_back(
            {{"name", name}, {"result", result}, {"reason", reason}, {"detail", detail}});
        if (result == "fail")
            report_["passed"] = false;
        if (result == "skip")
            report_["skipped"].push_back(name);
        if (!json)
            std::cout << result << "  " << std::left << std::setw(19) << name << printable(detail)
                      << std::endl;
    }

    std::string peer_name_;
    std::string gpu_name_;
    unsigned rounds_ = 1000;
    std::string path_;
    verify::Settings dma_;
    bool dma_tried_ = false;
    std::optional<p2p::Peer> peer_;
    p2p::Gpu gpu_;
    Json report_;
};

const Register<Selftest>
    selftest(41, "selftest", "Test pinning, markers, GPU reads, and optionally the card's DMA");

} // namespace

} // namespace cli::selftest
