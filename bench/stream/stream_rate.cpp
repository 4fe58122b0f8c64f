// SPDX-License-Identifier: MIT
// Measures how many frames a second pass through a wait, an empty kernel and a credit, and what the
// host pays for 1,000 of them.
#include "session.hpp"

#include <ctime>

using namespace bench;
using namespace std::chrono_literals;

namespace {

constexpr unsigned slots = 8;
constexpr unsigned in_graph = 64;
constexpr unsigned in_sample = 32 * in_graph;

/// A card that fills each slot as soon as it is free.
template <typename Credit>
std::jthread eager_card(volatile unsigned* marker, Credit credit) {
    return std::jthread([=](const std::stop_token& stop) {
        for (unsigned sent = 0; !stop.stop_requested();) {
            if (const unsigned allowed = credit() + slots; allowed != sent)
                *marker = sent = allowed;
        }
    });
}

void rates(const Session& cuda) {
    void* const work = cuda.kernel("nothing");
    p2p::StreamRing ring = cuda.ring({.slots = slots, .ahead = 4 * in_graph});
    volatile unsigned* const marker = cuda.word();
    volatile unsigned* const credit = cuda.word();
    void* const take = cuda.kernel("take");
    const p2p::StreamRing resident =
        cuda.ring({.slots = slots, .wait = p2p::StreamWait::persistent});
    p2p::StreamRing on_host = cuda.ring({.slots = slots, .wait = p2p::StreamWait::host});
    const auto baseline_card = eager_card(marker, [=] { return *credit; });

    const auto queue = [&](p2p::StreamRing& from, unsigned frames) {
        for (; frames != 0; --frames) {
            const auto frame = from.next();
            cuda.gpu.launch(work, 1, 1);
        }
    };
    const auto graph = cuda.gpu.capture([&] { queue(ring, in_graph); });
    const auto empty_graph = cuda.gpu.capture([&] {
        for (unsigned kernels = 0; kernels < 3 * in_graph; ++kernels)
            cuda.gpu.launch(work, 1, 1);
    });
    const auto rate = [&](const auto& run) {
        const Clock::time_point start = Clock::now();
        run();
        cuda.gpu.finish();
        return in_sample / seconds_since(start);
    };

    // Only one ring's card runs at a time, because the software peer's cards share a lock.
    const auto rate_of = [&](const p2p::Ring& fed, const auto& run) {
        const auto card = eager_card(Session::marker_of(fed),
                                     [&, at = fed.credit_address()] { return cuda.card.load(at); });
        std::this_thread::sleep_for(1ms);
        return rate(run);
    };

    Row row{.name = "stream_frames", .unit = "frames/s", .at_least = 2, .note = "as a graph"};
    Row launched{.name = "stream_frames_launched", .unit = "frames/s"};
    Row host{.name = "stream_frames_host", .unit = "frames/s", .note = "the default wait"};
    Row floor{.name = "stream_frames_floor", .unit = "frames/s", .note = "three empty kernels"};
    Row persistent{.name = "stream_frames_persistent", .unit = "frames/s", .at_least = 2};
    for (unsigned value = 0; row.ours.size() < 100;) {
        row.ours.push_back(rate_of(ring, [&] {
            for (unsigned n = 0; n < in_sample && ring.replay(in_graph); n += in_graph)
                graph();
        }));
        launched.ours.push_back(rate_of(ring, [&] { queue(ring, in_sample); }));
        host.ours.push_back(rate_of(on_host, [&] { queue(on_host, in_sample); }));
        floor.ours.push_back(rate([&] {
            for (unsigned n = 0; n < in_sample; n += in_graph)
                empty_graph();
        }));
        persistent.ours.push_back(
            rate_of(resident, [&] { cuda.gpu.launch(take, 1, 1, resident.device(), in_sample); }));
        row.baseline.push_back(rate([&] {
            for (unsigned n = 0; n < in_sample; ++n) {
                cuda.wait_value(marker, ++value);
                cuda.gpu.launch(work, 1, 1);
                cuda.gpu.calls.write_value(cuda.gpu.stream().handle, const_cast<unsigned*>(credit),
                                           value, 0U);
            }
        }));
    }
    if (const std::uint64_t frames = in_sample * row.ours.size(); ring.completed() != 2 * frames ||
                                                                  resident.completed() != frames ||
                                                                  on_host.completed() != frames)
        throw std::runtime_error("frames were lost");
    row.print();
    for (Row* other : {&launched, &host, &floor, &persistent}) {
        other->baseline = row.baseline;
        other->print();
    }
}

double cpu_seconds(clockid_t clock) {
    timespec time = {};
    ::clock_gettime(clock, &time);
    return double(time.tv_sec) + double(time.tv_nsec) * 1e-9;
}

/// Counts every thread of the process except the card's.
void cpu_time(const Session& cuda, p2p::StreamWait wait, Row row) {
    void* const work = cuda.kernel("nothing");
    p2p::StreamRing ring = cuda.ring({.slots = slots, .wait = wait});
    std::jthread card([&](const std::stop_token& stop) {
        Clock::time_point due = Clock::now();
        for (unsigned sent = 0; !stop.stop_requested();) {
            std::this_thread::sleep_until(due += 1ms);
            if (sent - cuda.card.load(ring.credit_address()) < slots)
                cuda.card.signal(ring.marker_address(), ++sent);
        }
    });
    clockid_t card_clock = {};
    ::pthread_getcpuclockid(card.native_handle(), &card_clock);
    const auto used = [&] {
        return cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_seconds(card_clock);
    };

    row.baseline = {100};
    while (row.ours.size() < 7) {
        const double before = used();
        const Clock::time_point start = Clock::now();
        for (int n = 0; n < 1000; ++n) {
            const auto frame = ring.next();
            cuda.gpu.launch(work, 1, 1);
        }
        row.ours.push_back(100 * (used() - before) / seconds_since(start));
    }
    ring.drain();
    row.print();
}

} // namespace

int main() {
    if (!has_cuda("stream_frames"))
        return 0;
    const Session cuda;
    rates(cuda);
    cpu_time(cuda, p2p::StreamWait::gpu,
             {.name = "stream_cpu", .unit = "% of a core", .at_most = 0.03});
    cpu_time(cuda, p2p::StreamWait::host, {.name = "stream_cpu_host", .unit = "% of a core"});
}
