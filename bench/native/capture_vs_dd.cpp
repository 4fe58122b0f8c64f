// SPDX-License-Identifier: MIT
// `gpup2p capture` from the software peer to a new file, beside dd from /dev/zero with blocks of
// the same size. Each time is that of the whole command. Neither waits for the disk.
#include "native/shapes.hpp"

#include <p2p/internal/command_card.hpp>
#include <p2p/internal/fd.hpp>

#include <fcntl.h>

#include <filesystem>

namespace {

const std::string file = "build/bench/capture_vs_dd.out";

/// Runs a command that writes `bytes` to the file, and returns its gigabytes a second.
double rate_of(const std::vector<std::string>& command, std::uint64_t bytes) {
    const p2p::detail::Fd null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    const bench::Clock::time_point start = bench::Clock::now();
    const p2p::detail::Process process(command, {.errors = null.get()});
    const int status = process.wait(std::chrono::minutes(5)).value().status;
    const double seconds = bench::seconds_since(start);
    const bool is_whole = status == 0 && std::filesystem::file_size(file) == bytes;
    std::filesystem::remove(file);
    if (!is_whole)
        throw std::runtime_error(command.front() + " has failed");
    return static_cast<double>(bytes) / seconds / 1e9;
}

} // namespace

int main() {
    ::unsetenv("GPUP2P_SOFTWARE_FPS");
    for (const auto& [name, size] : bench::sizes) {
        const std::uint64_t frames = (size < 1U << 20U ? 256U << 20U : 1U << 30U) / size;
        bench::Row row = {
            .name = std::string("capture_vs_dd_") + name, .unit = "GB/s", .at_least = 0.9};
        for (int round = 0; round < 7; ++round) {
            row.ours.push_back(rate_of({"build/bin/gpup2p", "capture", "--peer", "software",
                                        "--size", std::to_string(size), "--frames",
                                        std::to_string(frames), "--output", file},
                                       frames * size));
            row.baseline.push_back(rate_of({"dd", "if=/dev/zero", "bs=" + std::to_string(size),
                                            "count=" + std::to_string(frames), "of=" + file},
                                           frames * size));
        }
        row.print();
    }
}
