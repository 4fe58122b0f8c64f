// SPDX-License-Identifier: MIT
#include "ring/stream/consumer.hpp"

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

bool gpu_waits(const RingOptions& options) {
    return options.wait == StreamWait::gpu || options.wait == StreamWait::persistent;
}

void check_stream_options(const RingOptions& options) {
    constexpr std::uint32_t most_ahead = 4096;
    if (options.timeout < 1ms || (gpu_waits(options) && options.timeout > longest_gate))
        throw Error(Reason::bad_argument, "the stream's timeout is out of range",
                    "give it at least 1 ms, and at most 24 hours if the GPU waits");
    if (options.ahead == 0 || options.ahead > most_ahead)
        throw Error(Reason::bad_argument,
                    "a ring cannot run " + std::to_string(options.ahead) + " frames ahead",
                    "give it 1 to " + std::to_string(most_ahead));
    if (options.flow != Flow::credits)
        throw Error(Reason::bad_argument, "a stream ring cannot be free-running",
                    "have the card honour its credit, or let the CPU take the frames");
    check_options(options);
}

/// Returns what speaks against the GPU's wait, or nothing.
std::string case_against_gpu(Runtime& runtime, Direction direction) {
    if (const std::optional<Error> objection = objection_to_waiting(runtime))
        return std::string(objection->cause());
    if (runtime.is_cpu())
        return "the OpenCL device is a CPU";
    if (direction == Direction::playout || !runtime.has_bar_cache())
        return {};
    // AMD's RCCL flushes the host data path between a peer's data and its flag on all other GPUs.
    // A waiting kernel cannot, and the trial's writes from the CPU cannot show whether it has to.
    const std::string architecture = runtime.architecture();
    if (architecture == "gfx90a" || architecture.starts_with("gfx94"))
        return {};
    return "on " + architecture + " a card's marker may overtake its data, unless the host " +
           "flushes the GPU's host data path";
}

/// Returns a page for the credit that the GPU can write, if it can have one.
std::optional<Shared<Pin>> share_credit(Runtime& runtime, const Peer& peer) try {
    return runtime.slot(peer, StreamMemory::host, page_size);
} catch (const Error&) {
    return std::nullopt;
}

} // namespace

std::pair<RingMemory::Parts, GpuSide> set_up(const Peer& peer, GpuStream stream,
                                             const RingOptions& options) {
    check_stream_options(options);
    const std::uint64_t start = first_count(options.start);
    const bool playout = options.direction == Direction::playout;
    const bool persistent = options.wait == StreamWait::persistent;
    GpuSide gpu;
    Runtime& runtime = *(gpu.runtime = Runtime::open(stream));
    if (runtime.is_capturing())
        throw Error(Reason::bad_argument, "the stream is capturing a graph",
                    "create the ring before the capture begins");
    runtime.finish();

    std::vector<Shared<Pin>> slots;
    slots.reserve(options.slots);
    for (std::uint32_t i = 0; i < options.slots; ++i)
        slots.push_back(runtime.slot(peer, options.memory, options.frame_size));

    std::optional<Shared<Marker>> marker;
    std::optional<Shared<Pin>> credit;
    gpu.info.timeout = options.timeout;
    // The GPU can neither reach the card's BAR nor flush the cache behind its own. Only a kernel
    // can hold an output back after a failed wait.
    const bool needs_host =
        options.credit_register || (playout && (runtime.has_bar_cache() || !gpu_waits(options)));
    const bool gpu_writes = gpu_waits(options) || runtime.stores_from_gpu();
    if (!needs_host && gpu_writes)
        credit = share_credit(runtime, peer);
    gpu.credits_directly = !needs_host && (credit || !gpu_writes);
    if (gpu_waits(options)) {
        try {
            if (persistent && !credit)
                throw Error(Reason::unsupported, "only the host can write this ring's index",
                            "queue a kernel for each frame");
            marker = runtime.marker(peer, options.memory, start, true);
            run_trial({runtime, *marker, slots.front(), credit ? &*credit : nullptr, persistent});
            gpu.info.waiter = options.wait;
        } catch (const Error& error) {
            throw Error(error.reason(), "the GPU cannot wait: " + std::string(error.cause()),
                        std::string(error.cure()));
        }
    } else if (options.wait == StreamWait::automatic) {
        gpu.info.fallback_reason = case_against_gpu(runtime, options.direction);
    }
    if (!marker)
        marker = runtime.marker(peer, options.memory, start, false);

    RingMemory::Parts memory = {std::move(marker->card)};
    gpu.marker = marker->gpu;
    if (credit) {
        memory.credit = std::move(credit->card);
        gpu.credit = credit->gpu;
    }
    std::vector<std::uint64_t> addresses;
    for (Shared<Pin>& slot : slots) {
        memory.slots.push_back({slot.card.address()});
        memory.pins.push_back(std::move(slot.card));
        gpu.slots.push_back(slot.gpu);
        addresses.push_back(persistent ? runtime.address(slot.gpu) : 0);
    }
    const p2p_stream layout = {.marker = runtime.address(gpu.marker),
                               .credit = credit ? runtime.address(gpu.credit) : 0,
                               .start = static_cast<std::uint32_t>(start),
                               .slots = options.slots,
                               .lag = playout ? options.slots : 0};
    gpu.gate = std::make_unique<Gate>(runtime, layout, std::move(addresses),
                                      gpu.info.waiter != StreamWait::host);
    gpu.info.device_state = gpu.gate->state().handle.get();
    gpu.neighbour =
        std::make_unique<Neighbour>(runtime, *gpu.gate, options.wait == StreamWait::gpu, playout);
    return {std::move(memory), std::move(gpu)};
}

} // namespace p2p::detail
