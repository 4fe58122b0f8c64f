// SPDX-License-Identifier: MIT
// Measures the time from a marker write until the host sees the first store of the frame's kernel.
#include "session.hpp"
#include "stream/overlapping_launch.hpp"

using namespace bench;

namespace {

constexpr unsigned samples = 3000;

/// Launches `kernel` so that it may start before the kernel in front of it has ended.
void launch_dependent(const Driver& gpu, void* kernel, const volatile unsigned* reply,
                      unsigned value) {
    const p2p::detail::OverlappingLaunch config(gpu.stream().handle);
    std::array<void*, 2> arguments = {static_cast<void*>(&reply), &value};
    gpu.call({"cuLaunchKernelEx"}, &config, kernel, arguments.data(), nullptr);
}

void queued(const Session& cuda, Row row, bool dependent) {
    p2p::StreamRing ring = cuda.ring();
    volatile unsigned* const marker = Session::marker_of(ring);
    volatile unsigned* const word = cuda.word();
    volatile unsigned* const reply = cuda.word();
    void* const answer = cuda.kernel("answer");
    void* const answer_early = cuda.kernel("answer_early");
    for (unsigned n = 1; n <= samples; ++n) {
        if (const auto frame = ring.next(); dependent)
            launch_dependent(cuda.gpu, answer_early, reply, 2 * n);
        else
            cuda.gpu.launch(answer, 1, 1, reply, 2 * n);
        row.ours.push_back(time_reply(*reply, 2 * n, [&] { *marker = n; }));
        cuda.gpu.finish();

        cuda.wait_value(word, n);
        cuda.gpu.launch(answer, 1, 1, reply, 2 * n + 1);
        row.baseline.push_back(time_reply(*reply, 2 * n + 1, [&] { *word = n; }));
        cuda.gpu.finish();
    }
    row.print();
}

void persistent(const Session& cuda, Row row) {
    constexpr unsigned batch = 100;
    const p2p::StreamRing ring = cuda.ring({.wait = p2p::StreamWait::persistent});
    volatile unsigned* const word = cuda.word();
    volatile unsigned* const reply = cuda.word();
    for (unsigned first = 1; first <= samples; first += batch) {
        const auto measure = [&](volatile unsigned* marker, std::vector<double>& times) {
            for (unsigned n = first; n < first + batch; ++n)
                times.push_back(time_reply(*reply, n, [&] { *marker = n; }));
            cuda.gpu.finish();
        };
        cuda.gpu.launch(cuda.kernel("resident"), 1, 1, ring.device(), reply, first, first + batch);
        measure(Session::marker_of(ring), row.ours);
        cuda.gpu.launch(cuda.kernel("spin"), 1, 1, word, reply, first, first + batch);
        measure(word, row.baseline);
    }
    row.print();
}

} // namespace

int main() {
    if (!has_cuda("stream_to_kernel"))
        return 0;
    const Session cuda;
    const std::string name = cuda.gpu.name();
    queued(cuda, {.name = "stream_to_kernel", .unit = "us", .at_most = 0.5, .note = name}, false);
    if (cuda.gpu.capability() >= 90)
        queued(cuda, {.name = "stream_to_kernel_early", .unit = "us", .at_most = 0.35}, true);
    else
        skip("stream_to_kernel_early", "programmatic dependent launch needs Hopper or later");
    persistent(cuda, {.name = "persistent_to_kernel", .unit = "us", .at_most = 1.1});
}
