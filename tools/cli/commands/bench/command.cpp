// SPDX-License-Identifier: MIT
// gpup2p bench: measures wait latency, pin time and memory bandwidth on this machine.
#include "support/command.hpp"

#include "measure.hpp"
#include "support/memory_options.hpp"

#include <cstdio>

namespace {

using namespace cli::bench;
using namespace p2p::literals;
using cli::Json;
using p2p::Caching;

/// Adds the result of `measure` to `row`. If the measurement fails, adds the error message instead.
Json attempt(Json row, const std::function<Json()>& measure) {
    try {
        row.update(measure());
    } catch (const std::runtime_error& error) {
        row["unavailable"] = error.what();
    }
    return row;
}

Json to_json(const Bandwidth& bandwidth) {
    return {{"write_gb_per_s", bandwidth.write}, {"read_gb_per_s", bandwidth.read}};
}

std::string text(const Json& value) { return cli::printable(value.get<std::string>()); }

void print_row(const std::string& label, const Json& row, std::initializer_list<const char*> keys) {
    std::printf("  %-28.28s", label.c_str());
    if (row.contains("unavailable"))
        std::printf("%s", text(row["unavailable"]).c_str());
    else
        for (const char* key : keys)
            std::printf("%12.2f", row[key].get<double>());
    std::printf("\n");
}

void print_text(const Json& report, std::uint64_t size) {
    std::printf("%-30s%12s%12s%12s\n", ("Wait, marker in " + text(report["marker"])).c_str(),
                "median us", "p99 us", "% of a core");
    for (const Json& row : report["waits"])
        print_row(text(row["policy"]), row, {"median_us", "p99_us", "cpu_percent"});
    std::printf("\n%-30s%12s\n", ("Allocate, pin, free " + p2p::format_size(size)).c_str(), "us");
    for (const Json& row : report["placements"])
        print_row(text(row["placement"]), row, {"pin_us"});
    std::printf("\n%-30s%12s%12s\n", "Bandwidth", "write GB/s", "read GB/s");
    for (const Json& row : report["placements"]) {
        if (row.contains("unavailable"))
            continue;
        print_row(text(row["placement"]) + ", CPU", row["cpu"],
                  {"write_gb_per_s", "read_gb_per_s"});
        for (std::size_t i = 0; i < row["kernels"].size(); ++i)
            print_row("  kernel on device " + std::to_string(i), row["kernels"][i],
                      {"write_gb_per_s", "read_gb_per_s"});
    }
    const Json& opencl = report["opencl"];
    std::printf("\n");
    if (opencl.contains("unavailable"))
        std::printf("No kernels: %s\n", text(opencl["unavailable"]).c_str());
    else
        for (std::size_t i = 0; i < opencl["devices"].size(); ++i)
            std::printf("Device %zu: %s\n", i, text(opencl["devices"][i]).c_str());
}

class Bench final : public cli::Command {
public:
    void declare(cli::Options& options) override {
        options.text("--peer", peer_name_,
                     "The card, which does no DMA; use `software` to run without one");
        options.gpu(gpu_name_);
        options.text("--size", size_text_, "The size of each buffer (default: 16M)");
    }

    int run() override {
        cli::promise_no_dma();
        size_ = cli::parse_size(size_text_, "--size");
        if (size_ == 0 || size_ % 4_KiB != 0 || size_ > 1_GiB)
            throw cli::UsageError("--size must be a multiple of 4K, up to 1G");
        const auto peer = p2p::Peer::open(peer_name_);
        if (!gpu_name_.empty())
            // An invalid --gpu is an error, whereas having no GPU only leaves a gap in the table.
            (void)cli::chosen_gpu(peer, gpu_name_);

        Json report{{"peer", peer.name()}, {"size", size_}};
        measure_waits(peer, report);
        report["opencl"] = attempt(Json::object(), [&] {
            return Json{{"devices", kernels_.emplace().device_names()}};
        });
        Json& rows = report["placements"];
        rows.push_back(attempt({{"placement", "vram"}}, [&] {
            const p2p::Gpu gpu = cli::chosen_gpu(peer, gpu_name_);
            return measure([&] { return p2p::Pin::vram(peer, gpu, size_, scattered); });
        }));
        for (const Caching caching : {Caching::cached, Caching::write_combined, Caching::uncached})
            rows.push_back(attempt({{"placement", "host " + std::string(to_string(caching))}}, [&] {
                return measure([&] { return p2p::Pin::host(peer, size_, caching, scattered); });
            }));
        kernels_.reset();
        json ? cli::print(report) : print_text(report, size_);
        return 0;
    }

private:
    static constexpr p2p::PinOptions scattered{.contiguous = false};

    void measure_waits(const p2p::Peer& peer, Json& report) const {
        using p2p::WaitPolicy;
        const p2p::Marker marker = [&] {
            try {
                return p2p::Marker::vram(peer, cli::chosen_gpu(peer, gpu_name_));
            } catch (const p2p::Error&) { // the row for VRAM will say why
                return p2p::Marker::host(peer);
            }
        }();
        report["marker"] = to_string(marker.pin().info().placement);
        for (const auto& [policy, name] : {std::pair{WaitPolicy::spin, "spin"},
                                           {WaitPolicy::adaptive, "adaptive"},
                                           {WaitPolicy::interrupt, "interrupt"}}) {
            const WaitCost cost = measure_wait(marker, policy);
            report["waits"].push_back({{"policy", name},
                                       {"median_us", cost.median_us},
                                       {"p99_us", cost.p99_us},
                                       {"cpu_percent", cost.cpu_percent}});
        }
    }

    [[nodiscard]] Json measure(const std::function<p2p::Pin()>& make_pin) const {
        Json row{{"pin_us", 1e6 * median_seconds(make_pin)}};
        const p2p::Pin pin = make_pin();
        row["caching"] = to_string(pin.info().caching);
        row["cpu"] = to_json(measure_cpu(pin.map()));
        row["kernels"] = Json::array();
        for (std::size_t i = 0; kernels_ && i < kernels_->device_names().size(); ++i)
            row["kernels"].push_back(
                attempt(Json::object(), [&] { return to_json(kernels_->measure(i, pin)); }));
        return row;
    }

    std::string peer_name_;
    std::string gpu_name_;
    std::string size_text_ = "16M";
    std::uint64_t size_ = 0;
    std::optional<Kernels> kernels_;
};

const cli::Register<Bench> registered(60, "bench",
                                      "Measure waits, pins and bandwidth on this machine");

} // namespace
