// SPDX-License-Identifier: MIT
// Measures the time from a marker write until the host sees the first store of the frame's kernel.
#include "session.hpp"

using namespace bench;

namespace {

constexpr unsigned samples = 3000;
/// The baseline's word is in the marker's page, so that both are equally far from the GPU.
constexpr unsigned beside = 64;

/// Launches `kernel` so that it may start before the kernel in front of it has ended.
void launch_dependent(const Driver& gpu, void* kernel, const volatile unsigned* reply,
                      unsigned value) {
    const bench::gpu::OverlappingLaunch config = {.stream = gpu.stream().handle};
    std::array<void*, 2> arguments = {static_cast<void*>(&reply), &value};
    gpu.calls.launch_as(&config, kernel, arguments.data(), nullptr);
}

enum class Mode { launched, dependent, graph, persistent };

/// Alternates between a frame of the ring and one behind cuStreamWaitValue32.
void compare(const Session& cuda, Mode mode, Row row) {
    p2p::StreamRing ring = cuda.ring(
        {.slots = 1,
         .wait = mode == Mode::persistent ? p2p::StreamWait::persistent : p2p::StreamWait::gpu});
    volatile unsigned* const marker = Session::marker_of(ring);
    volatile unsigned* const word = Session::marker_of(ring) + beside;
    volatile unsigned* const reply = cuda.word();
    void* const answer = cuda.kernel("answer");
    void* const answer_early = cuda.kernel("answer_early");
    void* const resident = cuda.kernel("resident");
    std::function<void()> queue = [&] {
        if (mode == Mode::persistent)
            cuda.gpu.launch(resident, 1, 1, ring.device(), reply, 1U, 2U);
        else if (const auto frame = ring.next(); mode == Mode::dependent)
            launch_dependent(cuda.gpu, answer_early, reply, 1);
        else
            cuda.gpu.launch(answer, 1, 1, reply, 1U);
    };
    if (mode == Mode::graph) {
        queue = [&ring, launch = cuda.gpu.capture(queue)] {
            if (ring.replay(1))
                launch();
        };
    }
    for (unsigned n = 1; n <= samples; ++n) {
        queue();
        row.ours.push_back(time_reply(*reply, 1, [&] { *marker = n; }));
        cuda.gpu.finish();

        cuda.wait_value(word, n);
        cuda.gpu.launch(answer, 1, 1, reply, 2U);
        row.baseline.push_back(time_reply(*reply, 2, [&] { *word = n; }));
        cuda.gpu.finish();
    }
    row.print();
}

void persistent(const Session& cuda, Row row) {
    constexpr unsigned batch = 100;
    const p2p::StreamRing ring = cuda.ring({.wait = p2p::StreamWait::persistent});
    volatile unsigned* const word = Session::marker_of(ring) + beside;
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

/// Compares the default wait with a thread that spins on the word, and then launches.
void on_the_host(const Session& cuda, p2p::WaitPolicy policy, Row row) {
    constexpr unsigned batch = 300;
    p2p::StreamRing ring = cuda.ring({.wait = p2p::StreamWait::host, .policy = policy});
    volatile unsigned* const word = Session::marker_of(ring) + beside;
    volatile unsigned* const reply = cuda.word();
    void* const answer = cuda.kernel("answer");
    for (unsigned first = 1; first <= samples; first += batch) {
        const auto measure = [&](volatile unsigned* marker, std::vector<double>& times, auto take) {
            const std::jthread card([&] {
                for (unsigned n = first; n < first + batch; ++n)
                    times.push_back(time_reply(*reply, n, [&] { *marker = n; }));
            });
            for (unsigned n = first; n < first + batch; ++n)
                take(n);
        };
        measure(Session::marker_of(ring), row.ours, [&](unsigned n) {
            const auto frame = ring.next();
            cuda.gpu.launch(answer, 1, 1, reply, n);
        });
        measure(word, row.baseline, [&](unsigned n) {
            while (*word != n) {
            }
            cuda.gpu.launch(answer, 1, 1, reply, n);
        });
    }
    row.print();
}

} // namespace

int main() {
    if (!has_cuda("stream_to_kernel"))
        return 0;
    const Session cuda;
    const std::string name = cuda.gpu.name();
    on_the_host(cuda, p2p::WaitPolicy::adaptive, {.name = "stream_to_kernel_host", .unit = "us"});
    on_the_host(cuda, p2p::WaitPolicy::spin,
                {.name = "stream_to_kernel_host_spin", .unit = "us", .at_most = 1.1});
    compare(cuda, Mode::launched,
            {.name = "stream_to_kernel", .unit = "us", .at_most = 0.5, .note = name});
    compare(cuda, Mode::graph, {.name = "stream_to_kernel_graph", .unit = "us", .at_most = 0.5});
    if (cuda.gpu.device.capability() >= 90)
        compare(cuda, Mode::dependent,
                {.name = "stream_to_kernel_dependent", .unit = "us", .at_most = 0.5});
    else
        skip("stream_to_kernel_dependent", "it needs Hopper or later");
    compare(cuda, Mode::persistent,
            {.name = "stream_to_kernel_best",
             .unit = "us",
             .at_most = 0.35,
             .note = "a persistent kernel"});
    persistent(cuda, {.name = "persistent_to_kernel", .unit = "us", .at_most = 1.1});
}
