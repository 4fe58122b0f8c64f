// SPDX-License-Identifier: MIT
#include "link/software/bus.hpp"
#include "loader/hsa.hpp"
#include "marker/state.hpp"
#include "runtime/gate.hpp"

#include <p2p/copy.hpp>
#include <p2p/internal/files.hpp>

#include <thread>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

constexpr std::uint32_t rounds = 4;
/// Ends a kernel that sees neither the marker nor the orders, within a few seconds.
constexpr unsigned patience = 1U << 16U;
/// A CPU device polls much faster, and may have to share its core with the thread that it awaits.
constexpr unsigned patience_on_cpu = 1U << 22U;

/// How long the host waits for a write that the GPU has already made.
constexpr auto grace = 250ms;

template <typename Condition>
bool holds_within(Clock::duration limit, const Condition& condition) {
    for (const auto end = Clock::now() + limit; !condition() && Clock::now() < end;)
        std::this_thread::sleep_for(100us);
    return condition();
}

/// Writes the start of a slot as the card would, without the GPU's runtime knowing of it.
void write_as_card(const Pin& slot, std::span<const std::byte> bytes) {
    if (Access::object(slot).in_kernel())
        return copy_to_mapping(slot.map(), bytes);
    software::bus().write({slot.address(), bytes.size()},
                          [&](std::span<std::byte> to) { copy_to_mapping(to, bytes); });
}

class Attempt : Immovable {
public:
    explicit Attempt(const Trial& trial)
        : trial_(trial), runtime_(trial.runtime), start_(trial.marker.card.count()),
          gate_(runtime_,
                {.marker = runtime_.address(trial.marker.gpu),
                 .records = runtime_.address(trial.marker.gpu) + P2P_RECORD_OFFSET,
                 .start = static_cast<std::uint32_t>(start_),
                 .slots = 1,
                 .patience = runtime_.is_cpu() ? patience_on_cpu : patience},
                {runtime_.address(trial.slot.gpu)}) {
        gate_.arm(0, trial.credit ? runtime_.address(trial.credit->gpu) : 0);
    }

    ~Attempt() {
        gate_.orders() |= P2P_STREAM_ABORT;
        try {
            runtime_.finish();
            write_as_card(trial_.slot.card, std::vector<std::byte>(page_size));
            runtime_.flush_bar();
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): later calls fail too
        }
        Access::state(trial_.marker.card).rewind(start_);
    }

    void send_frame(std::uint32_t count) {
        queue_frame();
        await_gate(count);
        std::vector<std::uint32_t> words(P2P_PROBE_WORDS);
        std::uint32_t sum = 0;
        for (std::uint32_t i = 0; i < words.size(); ++i) {
            words[i] = count * 0x9E3779B9U + i;
            sum += i % P2P_PROBE_STRIDE == 0 ? words[i] : 0;
        }
        write_as_card(trial_.slot.card, std::as_bytes(std::span(words)));
        trial_.marker.card.advance(start_ + count);

        // The gate polls once more after this order, so a slow GPU still passes.
        holds_within(grace, ended_);
        gate_.orders() = P2P_STREAM_NO_MORE_FRAMES;
        runtime_.finish();
        gate_.orders() = 0;

        if (gate_.completed() != count)
            fail("a running kernel does not see the marker change");
        const std::span sums(gate_.page().sums, trial_.persistent ? 1 : P2P_PROBE_GROUPS);
        if (std::ranges::any_of(sums, [&](unsigned seen) { return seen != sum; }))
            fail("the GPU reads stale data from its caches after it has seen the marker");
    }

    /// The index is read while the kernel that wrote it still runs, because the release at the end
    /// of a kernel would also deliver one that is stuck in a cache.
    void credit_and_cancel(std::uint32_t count) {
        trial_.marker.card.advance(start_ + count);
        runtime_.launch({Kernel::linger, gate_.state()});
        await_gate(count + 1);
        const auto index_arrives = [&] {
            return *reinterpret_cast<volatile std::uint32_t*>(trial_.credit->card.map().data()) ==
                   static_cast<std::uint32_t>(start_ + count);
        };
        if (trial_.credit && !holds_within(grace, index_arrives))
            fail("the GPU's write to the host's index does not arrive");
        gate_.orders() = P2P_STREAM_ABORT;
        runtime_.finish();
        if (gate_.status() != P2P_STREAM_CANCELLED)
            fail("a running kernel does not see the host's order to stop waiting");
    }

private:
    [[noreturn]] void fail(const std::string& cause) const {
        throw Error(Reason::unsupported, cause,
                    trial_.persistent ? "queue a kernel for each frame" : "let the host wait");
    }

    void queue_frame() {
        const Launch probe = {
            .kernel = Kernel::probe, .state = gate_.state(), .groups = P2P_PROBE_GROUPS};
        if (trial_.persistent) {
            runtime_.launch({Kernel::resident, gate_.state()});
        } else {
            runtime_.launch(probe);
            runtime_.launch({Kernel::gate, gate_.state()});
            runtime_.barrier();
            runtime_.launch(probe);
            runtime_.launch({Kernel::credit, gate_.state()});
        }
    }

    void await_gate(std::uint32_t count) {
        ended_ = runtime_.mark();
        holds_within(120s, [&] { return gate_.waiting() == count || ended_(); });
        if (gate_.waiting() != count)
            fail("the host does not see a kernel's writes while it runs");
    }

    const Trial& trial_;
    Runtime& runtime_;
    std::uint64_t start_;
    Gate gate_;
    std::function<bool()> ended_;
};

} // namespace

std::optional<Error> objection_to_waiting(const Runtime& runtime) {
    if (const char* const variable = runtime.blocking_variable())
        return Error(Reason::unsupported,
                     std::string(variable) + " makes the launch of a waiting kernel block",
                     "unset it, or let the host wait");
    const std::string architecture = runtime.architecture();
    if (!architecture.starts_with("gfx"))
        return std::nullopt;
    // KFD stops a process's queues whenever it evicts it, and gives a kernel seconds to end.
    if (first_line("/sys/module/amdgpu/parameters/cwsr_enable") == "0")
        return Error(Reason::unsupported,
                     "with amdgpu.cwsr_enable=0, the driver resets the GPU if it has to pause a "
                     "waiting kernel",
                     "remove that parameter, or let the host wait");
    if (architecture.starts_with("gfx12") && !hsa::has_uncached_flag())
        return Error(Reason::unsupported,
                     "on " + architecture + ", this ROCm gives the marker cached memory",
                     "update to ROCm 7, or let the host wait");
    return std::nullopt;
}

void run_trial(const Trial& trial) {
    if (const std::optional<Error> objection = objection_to_waiting(trial.runtime))
        throw Error(*objection);
    trial.runtime.load();
    Attempt run(trial);
    for (std::uint32_t count = 1; count <= rounds; ++count)
        run.send_frame(count);
    run.credit_and_cancel(rounds + 1);
}

void run_trial(Runtime& runtime, const Peer& peer, StreamMemory memory, bool with_credit) {
    const auto scratch = [&](StreamMemory where) {
        Shared<Pin> page = runtime.slot(peer, where, page_size);
        Access::object(page.card).confirm_unused();
        return page;
    };
    const Shared<Pin> slot = scratch(memory);
    const std::optional credit =
        with_credit ? std::optional(scratch(StreamMemory::host)) : std::nullopt;
    const Shared<Marker> marker = runtime.marker(peer, memory, 0, true);
    Access::object(marker.card.pin()).confirm_unused();
    run_trial({runtime, marker, slot, credit ? &*credit : nullptr});
}

} // namespace p2p::detail
