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
    if (options.keep == Keep::newest && gpu_waits(options))
        throw Error(Reason::bad_argument, "a GPU that waits cannot skip to the newest frame",
                    "let the host wait");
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

/// Allocates the slots, and returns the first buffer, which the trial uses.
Shared<Pin> share_slots(const Peer& peer, const RingOptions& options, GpuSide& gpu,
                        Blocks& blocks) {
    const auto allocate = [&](std::uint64_t size) {
        Shared<Pin> block = gpu.runtime->slot(peer, options.memory, size);
        gpu.blocks.push_back(std::move(block.gpu));
        return std::move(block.card);
    };
    blocks = allocate_blocks(peer, options, allocate, [&] { gpu.blocks.clear(); });
    return {Access::pin(Access::shared_object(blocks.pins.front())), gpu.blocks.front()};
}

/// Allocates the marker of a ring for which the host waits. If nothing speaks against it, that is
/// one which the GPU can poll in a run.
Shared<Marker> share_marker(const Peer& peer, const RingOptions& options, GpuSide& gpu) {
    const std::uint64_t start = first_count(options.start);
    if (options.wait == StreamWait::automatic && gpu.info.fallback_reason.empty()) {
        try {
            return gpu.runtime->marker(peer, options.memory, start, true);
        } catch (const Error& error) {
            gpu.info.fallback_reason = error.cause();
        }
    }
    return gpu.runtime->marker(peer, options.memory, start, false);
}

std::unique_ptr<Gate> make_gate(const RingOptions& options, const GpuSide& gpu,
                                std::uint32_t slots_each) {
    Runtime& runtime = *gpu.runtime;
    std::vector<std::uint64_t> slots;
    for (std::uint32_t i = 0; i < options.slots && options.wait == StreamWait::persistent; ++i)
        slots.push_back(i % slots_each == 0 ? runtime.address(gpu.blocks[i / slots_each])
                                            : slots.back() + stride_of(options.frame_size));
    const std::uint64_t marker = runtime.address(gpu.marker);
    const p2p_stream layout = {.marker = marker,
                               .records = gpu.records.handle ? runtime.address(gpu.records)
                                                             : marker + P2P_RECORD_OFFSET,
                               .start = static_cast<std::uint32_t>(options.start),
                               .slots = options.slots,
                               .lag = options.direction == Direction::playout ? options.slots : 0};
    return std::make_unique<Gate>(runtime, layout, std::move(slots));
}

} // namespace

std::pair<RingMemory::Parts, GpuSide> set_up(const Peer& peer, GpuStream stream,
                                             const RingOptions& options) {
    check_stream_options(options);
    const bool playout = options.direction == Direction::playout;
    const bool persistent = options.wait == StreamWait::persistent;
    GpuSide gpu = {stream};
    Runtime& runtime = *gpu.runtime;
    if (runtime.is_capturing())
        throw Error(Reason::bad_argument, "the stream is capturing a graph",
                    "create the ring before the capture begins");
    runtime.finish();

    Blocks blocks;
    const Shared<Pin> first_block = share_slots(peer, options, gpu, blocks);
    gpu.info.timeout = options.timeout;
    if (options.wait == StreamWait::automatic)
        gpu.info.fallback_reason = case_against_gpu(runtime, options.direction);

    // The GPU can neither reach the card's BAR nor flush the cache behind its own. Only a kernel
    // can hold an output back after a failed wait.
    const bool needs_host = options.credit_register || options.keep == Keep::newest ||
                            (playout && runtime.has_bar_cache());
    const bool may_have_gates =
        options.wait != StreamWait::host && gpu.info.fallback_reason.empty();
    std::optional<Shared<Pin>> credit;
    if (!needs_host && (may_have_gates || (!playout && runtime.stores_from_gpu())))
        credit = share_credit(runtime, peer);
    gpu.kernel_gives_credit = credit.has_value();
    gpu.store_is_credit = !needs_host && !playout && (credit || !runtime.stores_from_gpu());

    std::optional<Shared<Marker>> marker;
    if (gpu_waits(options)) {
        try {
            if (persistent && !credit)
                throw Error(Reason::unsupported, "only the host can write this ring's index",
                            "queue a kernel for each frame");
            marker = runtime.marker(peer, options.memory, first_count(options.start), true);
            run_trial({runtime, *marker, first_block, credit ? &*credit : nullptr, persistent});
            gpu.info.waiter = options.wait;
        } catch (const Error& error) {
            throw Error(error.reason(), "the GPU cannot wait: " + std::string(error.cause()),
                        std::string(error.cure()));
        }
    } else {
        marker = share_marker(peer, options, gpu);
    }

    RingMemory::Parts memory = {
        .marker = std::move(marker->card), .blocks = std::move(blocks), .maps_slots = false};
    gpu.marker = marker->gpu;
    if (credit) {
        memory.credit = std::move(credit->card);
        gpu.credit = credit->gpu;
    }
    if (const std::uint64_t size = records_size(options.slots)) {
        const bool in_vram = options.memory == StreamMemory::vram;
        Shared<Pin> records =
            runtime.slot(peer, in_vram ? StreamMemory::vram : StreamMemory::host, size);
        memory.records = std::move(records.card);
        gpu.records = records.gpu;
    }
    gpu.gate = make_gate(options, gpu, memory.blocks.slots_each);
    gpu.info.device_state = gpu.gate->state().handle.get();
    gpu.neighbour = std::make_unique<Neighbour>(runtime, *gpu.gate, playout);
    if (options.wait == StreamWait::gpu)
        gpu.neighbour->begin_leading(runtime);
    return {std::move(memory), std::move(gpu)};
}

} // namespace p2p::detail
