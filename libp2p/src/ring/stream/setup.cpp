// SPDX-License-Identifier: MIT
#include "ring/stream/setup.hpp"

#include "runtime/memory.hpp"

#include <cstdio>
#include <cstdlib>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

RingOptions checked(const StreamOptions& options) {
    constexpr std::uint32_t most_ahead = 4096;
    if (options.timeout < 1ms || options.timeout > 24h)
        throw Error(Reason::bad_argument, "the stream's timeout is out of range",
                    "give it 1 ms to 24 hours, because a GPU must never wait for ever");
    if (options.ahead == 0 || options.ahead > most_ahead)
        throw Error(Reason::bad_argument,
                    "a ring cannot run " + std::to_string(options.ahead) + " frames ahead",
                    "give it 1 to " + std::to_string(most_ahead));
    const RingOptions ring = {.frame_size = options.frame_size,
                              .slots = options.slots,
                              .start = first_count(options.start),
                              .policy = options.policy,
                              .credit_register = options.credit_register};
    check_options(ring);
    return ring;
}

/// Returns why the host should wait although the GPU might pass the trial, or nothing.
std::string reason_not_to_try(Runtime& runtime, Direction direction) {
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

void announce(const std::string& reason) {
    const char* log = secure_getenv("GPUP2P_LOG");
    if (log == nullptr || std::string_view(log) != "off")
        std::fprintf(stderr, "gpup2p: the host waits for frames, because %s\n", reason.c_str());
}

} // namespace

StreamSetup set_up(const Peer& peer, GpuStream stream, const StreamOptions& options) {
    const RingOptions ring = checked(options);
    const bool playout = options.direction == Direction::playout;
    const bool persistent = options.wait == StreamWait::persistent;
    auto gpu = std::make_unique<GpuSide>();
    Runtime& runtime = *(gpu->runtime = Runtime::open(stream));
    if (runtime.is_capturing())
        throw Error(Reason::bad_argument, "the stream is capturing a graph",
                    "create the ring before the capture begins");
    runtime.finish();

    const StreamAllocator allocate(peer, runtime, options.memory);
    std::vector<Shared<Pin>> slots;
    slots.reserve(options.slots);
    for (std::uint32_t i = 0; i < options.slots; ++i)
        slots.push_back(allocate.slot(options.frame_size));

    std::optional<Shared<Marker>> marker;
    std::optional<Shared<Pin>> credit;
    if (options.wait == StreamWait::automatic)
        gpu->fallback_reason = reason_not_to_try(runtime, options.direction);
    if (options.wait != StreamWait::host && gpu->fallback_reason.empty()) {
        // The GPU can neither reach the card's BAR nor flush the cache behind its own.
        if (!options.credit_register && !(playout && runtime.has_bar_cache()))
            credit = allocate.credit();
        if (credit && !credit->gpu.handle)
            credit.reset();
        try {
            if (persistent && !credit)
                throw Error(Reason::unsupported, "only the host can write this ring's index",
                            "queue a kernel for each frame");
            marker = allocate.marker(ring.start, true);
            runtime.load();
            run_trial({runtime, *marker, slots.front(), credit ? &*credit : nullptr, persistent});
            gpu->waiter = persistent ? StreamWait::persistent : StreamWait::gpu;
        } catch (const Error& error) {
            if (options.wait != StreamWait::automatic)
                throw Error(error.reason(), "the GPU cannot wait: " + std::string(error.cause()),
                            std::string(error.cure()));
            gpu->fallback_reason = error.cause();
            credit.reset();
        }
    }
    if (!marker)
        marker = allocate.marker(ring.start, false);

    RingMemory memory = {.marker = std::move(marker->card), .plays_by_default = true};
    gpu->marker = marker->gpu;
    if (credit) {
        memory.credit = std::move(credit->card);
        gpu->credit = credit->gpu;
    }
    std::vector<std::uint64_t> addresses;
    for (Shared<Pin>& slot : slots) {
        memory.slots.push_back({slot.card.address()});
        memory.pins.push_back(std::move(slot.card));
        gpu->slots.push_back(slot.gpu);
        addresses.push_back(persistent ? runtime.address(slot.gpu) : 0);
    }
    const p2p_stream layout = {.marker = runtime.address(gpu->marker),
                               .credit = credit ? runtime.address(gpu->credit) : 0,
                               .start = static_cast<std::uint32_t>(ring.start),
                               .slots = options.slots,
                               .lag = playout ? options.slots : 0};
    gpu->gate = std::make_unique<Gate>(runtime, layout, std::move(addresses),
                                       gpu->waiter != StreamWait::host);
    if (!gpu->fallback_reason.empty())
        announce(gpu->fallback_reason);
    return {ring, std::move(memory), std::move(gpu)};
}

} // namespace p2p::detail
