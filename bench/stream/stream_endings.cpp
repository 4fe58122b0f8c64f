// SPDX-License-Identifier: MIT
// Measures how long a stream that has 16 frames queued takes to become idle after each way of
// ending. The baseline is the limit of 100 ms.
#include "session.hpp"

using namespace bench;
using namespace std::chrono_literals;

int main() {
    if (!has_cuda("stream_endings"))
        return 0;
    const Session cuda;
    void* const work = cuda.kernel("nothing");
    constexpr auto timeout = 50ms;
    for (const std::string ending : {"timeout", "cancel", "destroy"}) {
        Row row{.name = "stream_" + ending, .unit = "ms", .at_most = 1, .baseline = {100}};
        while (row.ours.size() < 30) {
            std::optional ring = cuda.ring({.timeout = timeout});
            const auto running = ring->start([](const p2p::Ring&) {}, [] {});
            Clock::time_point start = Clock::now() + timeout;
            for (int n = 0; n < 16; ++n) {
                const auto frame = ring->next();
                cuda.gpu.launch(work, 1, 1);
            }
            std::this_thread::sleep_for(5ms);
            if (ending != "timeout")
                start = Clock::now();
            if (ending == "cancel")
                ring->cancel();
            if (ending == "destroy")
                ring.reset();
            cuda.gpu.finish();
            row.ours.push_back(seconds_since(start) * 1e3);
        }
        row.print();
    }
}
