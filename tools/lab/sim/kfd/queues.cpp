// SPDX-License-Identifier: MIT
// The packet processor: one thread for each AQL queue, which polls and ignores the doorbell.
#include "sim.hpp"

#include <mi210/aql_packets.hpp>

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

/// Only one kernel runs at a time, for one slice.
struct Shaders {
    std::mutex mutex;
    std::map<std::uint32_t, mi210::Caches> caches_by_gpu;
};

class Queue {
public:
    Queue(const kfd_ioctl_create_queue_args& args, std::uint32_t id)
        : id_(id), gpu_(args.gpu_id),
          ring_(reinterpret_cast<Packet*>(args.ring_base_address), args.ring_size / sizeof(Packet)),
          address_(args.read_pointer_address - mi210::aql::queue_read_pointer),
          read_(*reinterpret_cast<std::uint64_t*>(args.read_pointer_address)),
          write_(*reinterpret_cast<std::uint64_t*>(args.write_pointer_address)),
          thread_([this](const std::stop_token& stop) { serve(stop); }) {}

private:
    void serve(const std::stop_token& stop) try {
        for (auto pause = 50us; !stop.stop_requested();) {
            if (step())
                pause = 50us;
            else
                std::this_thread::sleep_for(
                    pause = std::min(pause * 5 / 4, processor_.runs_kernel() ? 100us : 4000us));
        }
    } catch (const std::exception& error) {
        die(error.what());
    }

    std::optional<mi210::aql::Processor::Done> process(const Packet& packet) {
        auto& shaders = immortal<Shaders>();
        const std::scoped_lock lock(shaders.mutex);
        return processor_.process(
            address_space(), {&shaders.caches_by_gpu[gpu_], set_event}, packet,
            {reinterpret_cast<std::uint64_t>(&packet), address_, read_}, now());
    }

    bool step() {
        if (read_ >= write_)
            return false;
        Packet& packet = ring_[read_ % ring_.size()];
        const std::atomic_ref header(packet[0]);
        if (mi210::field(header, 0, 8) == mi210::aql::invalid)
            return false;
        const auto done = process(packet);
        if (!done)
            return false;
        const std::string gpu = "gpu " + std::to_string(gpu_);
        if (take_hdp_flush(gpu_))
            record(gpu + " hdp");
        record(gpu + " queue " + std::to_string(id_) + " " + done->line);

        auto* signal = reinterpret_cast<Signal*>(mi210::aql::completion_of(packet));
        header = mi210::aql::invalid;
        ++read_;
        if (signal)
            complete(*signal, done->start);
        return true;
    }

    std::uint32_t id_;
    std::uint32_t gpu_;
    std::span<Packet> ring_;
    std::uint64_t address_;
    std::atomic_ref<std::uint64_t> read_;
    std::atomic_ref<std::uint64_t> write_;
    mi210::aql::Processor processor_;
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

void between_slices(const std::function<std::span<std::byte>()>& unmap) {
    auto& shaders = immortal<Shaders>();
    const std::scoped_lock lock(shaders.mutex);
    const std::span<std::byte> bytes = unmap();
    for (auto& [gpu, caches] : shaders.caches_by_gpu)
        caches.forget(bytes);
}

int destroy_queue(std::uint32_t id) {
    auto& all = immortal<Queues>();
    const std::scoped_lock lock(all.mutex);
    return all.by_id.erase(id) != 0 ? 0 : EINVAL;
}

} // namespace sim
