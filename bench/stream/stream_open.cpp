// SPDX-License-Identifier: MIT
// Measures opening and closing a ring, beside the runtime's own allocation and release of as much
// pinned memory.
#include "session.hpp"

using namespace bench;

namespace {

void compare(const Session& cuda, const char* name, unsigned frame_size, unsigned slots,
             unsigned samples) {
    const auto time = [](const auto& open_and_close) {
        const Clock::time_point start = Clock::now();
        open_and_close();
        return seconds_since(start) * 1e3;
    };
    Row row{.name = name, .unit = "ms"};
    while (row.ours.size() < or_rehearsed(samples, 1)) {
        row.ours.push_back(time([&] { return cuda.ring({frame_size, slots}); }));
        row.baseline.push_back(time([&] {
            return cuda.gpu.device.make(cuda.gpu.calls.free_host, cuda.gpu.calls.allocate_host,
                                        std::size_t{frame_size} * slots,
                                        gpu::host_portable_and_mapped);
        }));
    }
    row.print();
}

} // namespace

int main() {
    if (!has_cuda("stream_open"))
        return 0;
    const Session cuda;
    compare(cuda, "stream_open_4kib", 4096, 4, 101);
    compare(cuda, "stream_open_64mib", 64 << 20, 4, 5);
    compare(cuda, "stream_open_65536_slots", 4096, p2p::Ring::max_slots, 5);
}
