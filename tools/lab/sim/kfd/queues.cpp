// SPDX-License-Identifier: MIT
// The packet processor: one thread for each AQL queue, which polls and ignores the doorbell.
#include "sim.hpp"

#include <mi210/aql_packets.hpp>
#include <mi210/kernels.hpp>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <thread>

namespace sim {

namespace {

using namespace std::chrono_literals;

using Packet = std::array<std::uint32_t, mi210::aql::packet_words>;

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
    // Read these first: the owner may free the signal as soon as its value is decremented.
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
    /// Skipping the mailbox probe simulates a GPU whose running kernels cannot see host memory.
    static bool is_mailbox_trial(const Packet& packet) {
        constexpr std::uint32_t dispatch = 2;
        return mi210::field(packet[0], 0, 8) == dispatch &&
               mi210::kernel_name(address_space(), mi210::pair(packet, 8)) == "gpup2p_exchange";
    }

    bool step() {
        if (read_ >= write_)
            return false;
        Packet& packet = ring_[read_ % ring_.size()];
        const std::atomic_ref header(packet[0]);
        if (mi210::field(header, 0, 8) == mi210::aql::invalid)
            return false;
        const std::uint64_t start = now();
        const std::string gpu = "gpu " + std::to_string(gpu_);
        if (!is_mailbox_trial(packet)) {
            const std::optional<std::string> line = mi210::aql::process(address_space(), packet);
            if (!line)
                return false;
            if (take_hdp_flush(gpu_))
                record(gpu + " hdp");
            record(gpu + " queue " + std::to_string(id_) + " " + *line);
        }

        auto* signal = reinterpret_cast<Signal*>(mi210::aql::completion_of(packet));
        header = mi210::aql::invalid;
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
    // When it cannot create an SDMA queue, ROCr copies with GPU kernels instead.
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
