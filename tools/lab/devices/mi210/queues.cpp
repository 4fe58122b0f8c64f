// SPDX-License-Identifier: MIT
// A queue runs synchronously in the write to its doorbell. If it has to wait, a timer resumes it.
#include "mi210/gpu.hpp"

namespace mi210 {

namespace {

using namespace std::chrono_literals;
using Format = Queue::Format;

constexpr auto retry_interval = 200us;
constexpr u64 aql_packet_size = 64;

u64 unit_of(Format format) {
    return format == Format::sdma ? 1 : format == Format::pm4 ? sizeof(u32) : aql_packet_size;
}

Engine& engine_of(Format format) {
    return format == Format::sdma  ? execute_sdma
           : format == Format::pm4 ? execute_pm4
                                   : execute_aql;
}

} // namespace

Queue Queue::from_hqd(Words hqd) {
    return {.format = bit(hqd[hqd::aql_control], 0) ? Format::aql : Format::pm4,
            .ring = pair(hqd, hqd::pq_base) << 8U,
            .ring_size = u64{8} << field(hqd[hqd::pq_control], 0, 6),
            .read_report = pair(hqd, hqd::rptr_report_addr)};
}

Queue Queue::from_sdma_ring(Words ring, u32 engine) {
    return {.format = Format::sdma,
            .id = engine,
            .ring = pair(ring, sdma_ring::rb_base) << 8U,
            .ring_size = u64{4} << field(ring[sdma_ring::rb_cntl], 1, 5),
            .read_report = join(ring[sdma_ring::rptr_addr_lo], ring[sdma_ring::rptr_addr_hi])};
}

std::vector<u32> Stream::peek(u32 words) const {
    std::vector<u32> packet(words);
    const auto bytes = std::as_writable_bytes(std::span(packet));
    const u64 before_wrap = std::min<u64>(bytes.size(), size - position % size);
    memory.read(start + position % size, bytes.first(before_wrap));
    memory.read(start, bytes.subspan(before_wrap));
    return packet;
}

void execute_all(Engine& engine, Gpu& gpu, const Queue& queue, const Stream& buffer) {
    for (Stream stream = buffer; stream.position < stream.size;) {
        if (!engine(gpu, queue, stream))
            throw std::runtime_error("a packet in an indirect buffer waits, which is not modelled");
    }
}

bool compare(u32 function, u32 value, u32 reference) {
    const std::array results = {true,
                                (value < reference),
                                value <= reference,
                                value == reference,
                                value != reference,
                                value >= reference,
                                (value > reference)};
    return results.at(function);
}

void Queues::map(u32 doorbell, const Queue& queue) {
    // A new queue is empty, and must not resume the kernel of one that had its doorbell before.
    if (queue.read < queue.written)
        gpu_.host.wake_within(0ns);
    else
        processors_.erase(doorbell);
    queues_.insert_or_assign(doorbell, queue).first->second.processor = &processors_[doorbell];
}

void Queues::unmap(const std::function<bool(u32, const Queue&)>& chosen) {
    std::erase_if(queues_, [&](const auto& entry) { return chosen(entry.first, entry.second); });
    // amdgpu may now move or free the memory that the queues' kernels have written.
    gpu_.memory.caches.release(Scope::system);
}

bool Queues::ring_doorbell(u32 doorbell, u64 value) {
    const auto found = queues_.find(doorbell);
    if (found == queues_.end())
        return false;
    Queue& queue = found->second;
    // An AQL doorbell gives the last packet's index, and threads may write it out of order.
    queue.written = queue.format == Format::aql ? std::max(queue.written, value + 1) : value;
    run(doorbell);
    return true;
}

void Queues::run_all() {
    for (auto next = queues_.begin(); next != queues_.end();) {
        const u32 doorbell = next->first;
        run(doorbell);
        next = queues_.upper_bound(doorbell);
    }
}

void Queues::run(u32 doorbell) {
    // Work on a copy, because the queue's packets may map and unmap queues.
    Queue queue = queues_.at(doorbell);
    const u64 unit = unit_of(queue.format);
    const VirtualMemory memory(gpu_.memory, queue.root);
    Stream stream = {memory, queue.ring, queue.ring_size, queue.read * unit};
    const bool stalled =
        queue.format == Format::sdma && queue.pasid == 0 && gpu_.control.sdma_is_stalled();

    while (!stalled && queue.read < queue.written && engine_of(queue.format)(gpu_, queue, stream)) {
        queue.read = stream.position / unit;
        if (queue.format == Format::pm4)
            memory.put(queue.read_report, u32(queue.read % (queue.ring_size / unit)));
        else
            memory.put(queue.read_report, queue.read);
    }
    if (const auto found = queues_.find(doorbell); found != queues_.end())
        found->second.read = queue.read;
    if (queue.read < queue.written)
        gpu_.host.wake_within(retry_interval);
}

} // namespace mi210
