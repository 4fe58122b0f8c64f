// SPDX-License-Identifier: MIT
// Measures how long a ring that has 16 frames queued behind the GPU's wait takes to report each way
// of ending, and to be destroyed. The baseline is the limit of 100 ms.
#include "session.hpp"

using namespace bench;
using namespace std::chrono_literals;

namespace {

/// Returns the error that ends the ring, and sets `start` to the moment of the ending's cause.
std::string end_ring(const Session& cuda, const std::string& ending, Clock::time_point& start) try {
    constexpr auto timeout = 50ms;
    void* const work = cuda.kernel("nothing");
    p2p::StreamRing ring = cuda.ring({.timeout = timeout, .wait = p2p::StreamWait::gpu});
    const auto running = ring.start([](const p2p::Ring&) {}, [] {});
    start = Clock::now() + timeout;
    for (int n = 0; n < 16; ++n) {
        const auto frame = ring.next();
        cuda.gpu.launch(work, 1, 1);
    }
    std::this_thread::sleep_for(5ms);
    if (ending != "timeout")
        start = Clock::now();
    if (ending == "destroy")
        throw std::runtime_error("the program gives up");
    if (ending == "cancel")
        ring.cancel();
    ring.drain();
    return {};
} catch (const std::exception& error) {
    return error.what();
}

} // namespace

int main() {
    if (!has_cuda("stream_endings"))
        return 0;
    const Session cuda;
    for (const std::string ending : {"timeout", "cancel", "destroy"}) {
        Row row{.name = "stream_" + ending, .unit = "ms", .at_most = 1, .baseline = {100}};
        while (row.ours.size() < 30) {
            Clock::time_point start;
            if (end_ring(cuda, ending, start).empty())
                throw std::runtime_error("the ring ended in silence");
            row.ours.push_back(seconds_since(start) * 1e3);
        }
        row.print();
    }
}
