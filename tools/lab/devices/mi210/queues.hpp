// SPDX-License-Identifier: MIT
// The hardware queues of all engines, each identified by its doorbell.
#pragma once

#include "mi210/aql_packets.hpp"
#include "mi210/memory.hpp"

#include <map>

namespace mi210 {

class Gpu;

struct Queue {
    enum class Format { pm4, sdma, aql };

    Format format = Format::pm4;
    u32 id = 0;    ///< the SDMA engine or compute queue slot, as reported in interrupts
    u32 pasid = 0; ///< the process, or 0 for amdgpu itself
    u64 root = 0;  ///< the root page table for the queue's addresses
    u64 ring = 0;
    u64 ring_size = 0;
    u64 read_report = 0; ///< where `read` is written back

    // In words for PM4, bytes for SDMA and packets for AQL. Neither wraps.
    u64 read = 0;
    u64 written = 0;

    aql::Processor* processor = nullptr; ///< set while the queue is mapped

    static Queue from_hqd(Words hqd);
    static Queue from_sdma_ring(Words ring, u32 engine);
};

/// A ring or an indirect buffer, as it is consumed.
struct Stream {
    VirtualMemory memory;
    u64 start;
    u64 size;
    u64 position = 0; ///< in bytes; does not wrap

    [[nodiscard]] std::vector<u32> peek(u32 words) const;
    void skip(u32 words) { position += words * sizeof(u32); }
};

/// Executes the next packet; or returns false, and leaves it there, if it must wait.
using Engine = bool(Gpu& gpu, const Queue& queue, Stream& stream);
Engine execute_pm4;
Engine execute_sdma;
Engine execute_aql;

/// Executes a whole indirect buffer.
void execute_all(Engine& engine, Gpu& gpu, const Queue& queue, const Stream& buffer);

/// Applies a comparison function, as numbered in the wait packets of PM4 and SDMA.
bool compare(u32 function, u32 value, u32 reference);

class Queues {
public:
    explicit Queues(Gpu& gpu) : gpu_(gpu) {}

    void map(u32 doorbell, const Queue& queue);
    void unmap(const std::function<bool(u32 doorbell, const Queue&)>& chosen);
    /// Returns false if no queue has that doorbell.
    bool ring_doorbell(u32 doorbell, u64 value);
    /// Resumes the queues that had to wait.
    void run_all();

    /// The process that the scheduler's run list named last.
    u32 current_pasid = 0;
    u64 current_root = 0;

private:
    void run(u32 doorbell);

    Gpu& gpu_;
    std::map<u32, Queue> queues_;
    /// These outlive an unmap, because KFD preempts running kernels at every change of its queues.
    std::map<u32, aql::Processor> processors_;
};

} // namespace mi210
