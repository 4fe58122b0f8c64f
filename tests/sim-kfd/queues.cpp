// SPDX-License-Identifier: MIT
// The packet processor: one thread for each AQL queue, which polls and ignores the doorbell.
#include "sim.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <thread>

namespace sim {

namespace {

using namespace std::chrono_literals;

enum PacketType : unsigned { vendor, invalid, dispatch, barrier_and };

struct Packet {
    std::uint16_t header;
    std::uint16_t setup;
    std::uint32_t reserved;
    union {
        std::uint64_t dependencies[5];
        struct {
            std::uint32_t group_z;
            std::uint32_t grid[3];
            std::uint32_t segment_sizes[2];
            std::uint64_t object;
            std::uint64_t arguments;
        } kernel;
    };
    std::uint64_t reserved2;
    std::uint64_t completion;
};
static_assert(sizeof(Packet) == 64);

/// The start of amd_signal_t.
struct Signal {
    std::int64_t kind;
    std::int64_t value;
    std::uint64_t mailbox;
    std::uint32_t event;
    std::uint32_t reserved;
    std::uint64_t start;
    std::uint64_t end;
};

std::uint64_t now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void complete(Signal& signal, std::uint64_t start) {
    signal.start = start;
    signal.end = now();
    // The owner may free the signal as soon as its value falls.
    const std::uint64_t mailbox = signal.mailbox;
    const std::uint32_t event = signal.event;
    --std::atomic_ref(signal.value);
    if (mailbox != 0)
        set_event(event);
}

class Queue {
public:
    Queue(const kfd_ioctl_create_queue_args& args, std::uint32_t id)
        : id_(id), gpu_(args.gpu_id),
          ring_(reinterpret_cast<Packet*>(args.ring_base_address), args.ring_size / sizeof(Packet)),
          read_(*reinterpret_cast<std::uint64_t*>(args.read_pointer_address)),
          write_(*reinterpret_cast<std::uint64_t*>(args.write_pointer_address)),
          thread_([this](const std::stop_token& stop) {
              for (auto pause = 50us; !stop.stop_requested();) {
                  if (step())
                      pause = 50us;
                  else
                      std::this_thread::sleep_for(pause = std::min(pause * 5 / 4, 4000us));
              }
          }) {}

private:
    static bool blocked(const Packet& packet) {
        for (const std::uint64_t signal : packet.dependencies) {
            if (signal != 0 && std::atomic_ref(reinterpret_cast<Signal*>(signal)->value) != 0)
                return true;
        }
        return false;
    }

    bool step() {
        if (read_ >= write_)
            return false;
        Packet& packet = ring_[read_ % ring_.size()];
        const unsigned header = std::atomic_ref(packet.header);
        const unsigned type = header & 0xFFU;
        if (type == invalid || (type == barrier_and && blocked(packet)))
            return false;
        // Of the vendor's packets, gfx906 gets only PM4 buffers, which flush caches that we lack.
        if (type > barrier_and || (type == vendor && (packet.setup & 0xFFU) != 1))
            die("unknown packet with header " + std::to_string(header));

        const std::uint64_t start = now();
        const std::string gpu = "gpu " + std::to_string(gpu_);
        if (take_hdp_flush(gpu_))
            record(gpu + " hdp");
        std::string name = type == vendor ? "pm4" : "barrier";
        if (type == dispatch)
            name = stand_in(packet.kernel.object, packet.kernel.arguments, packet.kernel.grid[0]);
        constexpr const char* scopes[] = {"none", "agent", "system", "?"};
        record(gpu + " queue " + std::to_string(id_) + " " + name + " acquire " +
               scopes[header >> 9U & 3U]);

        auto* signal = reinterpret_cast<Signal*>(packet.completion);
        std::atomic_ref(packet.header) = invalid;
        ++read_;
        if (signal)
            complete(*signal, start);
        return true;
    }

    std::uint32_t id_;
    std::uint32_t gpu_;
    std::span<Packet> ring_;
    std::atomic_ref<std::uint64_t> read_;
    std::atomic_ref<std::uint64_t> write_;
    std::jthread thread_;
};

struct Queues {
    std::mutex mutex;
    std::map<std::uint32_t, Queue> by_id;
};

} // namespace

int create_queue(kfd_ioctl_create_queue_args& args) {
    // Refused an SDMA queue, ROCr copies with kernels.
    if (args.queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
        return ENOMEM;
    auto& all = immortal<Queues>();
    const std::scoped_lock lock(all.mutex);
    std::uint32_t id = 0;
    while (all.by_id.contains(id))
        ++id;
    all.by_id.try_emplace(id, args, id);
    args.queue_id = id;
    args.doorbell_offset = doorbell_offset | std::uint64_t{args.gpu_id} << 46U | id * 8U;
    return 0;
}

int destroy_queue(std::uint32_t id) {
    auto& all = immortal<Queues>();
    const std::scoped_lock lock(all.mutex);
    return all.by_id.erase(id) != 0 ? 0 : EINVAL;
}

} // namespace sim
