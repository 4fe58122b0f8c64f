// SPDX-License-Identifier: MIT
// The checks in which the real card writes under a waiting GPU kernel. The CPU's writes cannot
// stand for the card's here, because the GPU may treat the two differently.
#include "session.hpp"
#include "support/verify/trial.hpp"

#include <p2p/copy.hpp>

#include <numeric>

namespace cli::selftest {

namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::uint32_t>;

// watch_card is one work-group. It copies the frame from its end, which the card writes last, as
// soon as it sees the marker. It accesses the mailbox directly, because the fences in the mailbox's
// own functions would invalidate the caches. A barrier's 3 fences local and global memory, whose
// macros Debian's ROCm 5.7 cannot expand unless clang's headers are installed.
constexpr const char* source = R"(
kernel void watch_card(global const uint* frame, global uint* copy, uint words, uint cache_first,
                       global const p2p_stream* ring, global volatile uint* box) {
    enum { to_kernel = 0, from_kernel = 256 };
    local uint marker;
    for (uint i = get_local_id(0); cache_first && i < words; i += get_local_size(0))
        copy[i] = frame[i];
    barrier(3);
    if (get_local_id(0) == 0) {
        box[from_kernel] = 1;
        uint seen = 0;
        for (uint last_round = 0; seen == 0 && !last_round;) {
            last_round = box[to_kernel];
            for (uint poll = 0; poll < 256 && (seen = p2p_poll(ring->marker)) == 0; ++poll)
                p2p_pause();
        }
        p2p_acquire_fence();
        marker = seen;
    }
    barrier(3);
    for (uint i = get_local_id(0); i < words; i += get_local_size(0))
        copy[words - 1 - i] = frame[words - 1 - i];
    if (get_local_id(0) == 0)
        box[from_kernel] = marker != 0 ? 2 : 3;
}

kernel void copy_frame(global const uint* frame, global uint* copy) {
    copy[get_global_id(0)] = frame[get_global_id(0)];
})";

/// What watch_card writes to the mailbox.
enum Reply : std::uint32_t { waiting = 1, saw_marker, gave_up };

/// Tells watch_card to end, which the ring's destructor waits for.
struct Dismissal {
    ~Dismissal() { box.post(1); }
    const p2p::Mailbox& box;
};

std::size_t differences(const Words& a, const Words& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), std::size_t{0}, std::plus(),
                              std::not_equal_to());
}

/// How many words differed from what the card finally left in the slot.
struct Stale {
    std::size_t in_waiting_kernel;
    std::size_t behind_barrier;
};

/// Returns once the command has ended, and the host has seen the card's marker.
void run_card(const Subject& subject, const verify::Settings& settings, p2p::StreamRing& ring) {
    const std::uint64_t size = parse_buffer_size(settings.size);
    const p2p::Segment slot = {ring.slot_addresses()[0], size};
    Hold hold;
    verify::Report report;
    verify::Trial trial(
        subject.peer, settings, ring.marker(), ring.pins()[0], {{"the buffer", slot}},
        buffer_variables(subject.peer, {&slot, 1}, size, ring.marker()), hold, report);
    const bool finished = trial.await([&] { return trial.word() == 1 && hold.outcome(); });
    trial.conclude();
    if (!report.findings.empty())
        throw std::runtime_error(report.findings.front().message);
    if (!finished)
        throw std::runtime_error("the card did not repeat its transfer when the command ran again");
}

Stale transfer(const Session& session, const Subject& subject, const verify::Settings& settings,
               bool cache_first) {
    const std::uint64_t size = parse_buffer_size(settings.size);
    Words poison((size + 3) / 4);
    std::iota(poison.begin(), poison.end(), 0xC0DE'0000U);
    const Mailbox mailbox = session.mailbox();
    const p2p::Mailbox box(mailbox.page);
    p2p::StreamRing ring = open_ring(
        session, subject, {.frame_size = size, .wait = p2p::StreamWait::gpu, .start = UINT32_MAX});
    const auto program =
        session.context.build(std::string(p2p::StreamRing::device_source()) + source);
    bool card_may_write = false;
    const auto running = ring.start([](const p2p::Ring&) {}, [&] { return !card_may_write; });

    // A first frame from the CPU leaves the marker at 0, and no line of the slot in a cache.
    const std::span<std::byte> slot = ring.pins()[0].map();
    p2p::copy_to_mapping(slot, std::as_bytes(std::span(poison)));
    ring.advance(1);
    cl_mem frame = ring.next().value().mem();
    ring.drain();

    const Buffer at_marker = session.context.buffer(0, 4 * poison.size());
    const Buffer behind_barrier = session.context.buffer(0, 4 * poison.size());
    const Kernel watch = session.context.kernel(program.get(), "watch_card");
    const Kernel copy = session.context.kernel(program.get(), "copy_frame");
    session.context.set_arguments(watch.get(), frame, at_marker.get(), cl_uint(poison.size()),
                                  cl_uint{cache_first}, ring.device(), mailbox.buffer.get());
    session.context.set_arguments(copy.get(), frame, behind_barrier.get());
    const Dismissal dismissal{box};
    constexpr std::size_t group = 256;
    session.context.launch(session.reader.get(), watch.get(), group, group);
    if (const auto held = ring.next())
        session.context.launch(session.reader.get(), copy.get(), poison.size(), 0);
    if (box.wait(waiting, 120s) != p2p::WaitStatus::reached)
        throw std::runtime_error("the waiting kernel did not start");

    card_may_write = true;
    run_card(subject, settings, ring);
    card_may_write = false;
    box.post(1);
    if (box.wait(saw_marker, 120s) != p2p::WaitStatus::reached || box.reply() == gave_up)
        throw std::runtime_error("the card's marker is in VRAM, but a waiting kernel does not see "
                                 "it: the card must clear No Snoop in its writes");
    ring.drain();

    Words written(poison.size());
    p2p::copy_from_mapping(std::as_writable_bytes(std::span(written)),
                           slot.first(4 * written.size()));
    if (written == poison)
        throw std::runtime_error("the card wrote no data when the command ran again");
    return {differences(written, session.read_words(at_marker, written.size())),
            differences(written, session.read_words(behind_barrier, written.size()))};
}

/// Checks that kernels have read the card's data from lines that the GPU had cached.
std::string judge_caches(const Session& session, const Subject& subject, const Stale& stale) {
    if (stale.behind_barrier != 0)
        throw std::runtime_error(
            "a kernel behind the GPU's wait read " + std::to_string(stale.behind_barrier) +
            " stale words from its caches: the card must clear No Snoop in its writes");
    if (stale.in_waiting_kernel == 0)
        return "no cached line was stale, in a running kernel or behind the barrier";
    // The ring's trial writes with the CPU, so it may accept what the card's writes do not allow.
    try {
        open_ring(session, subject,
                  {.frame_size = frame_size, .wait = p2p::StreamWait::persistent});
    } catch (const Unavailable&) {
        return "the barrier removed " + std::to_string(stale.in_waiting_kernel) +
               " stale words; persistent rings are refused";
    }
    throw std::runtime_error("a persistent kernel would read " +
                             std::to_string(stale.in_waiting_kernel) +
                             " stale words: the card must clear No Snoop in its writes");
}

} // namespace

void check_card(const Session* session, const Subject& rest, const verify::Settings& settings,
                const Step& step) {
    std::optional<p2p::Peer> card;
    const auto subject = [&] { return Subject{card.value(), rest.gpu, rest.route, rest.rounds}; };
    std::size_t late = 0;
    const bool seen = step("card's marker", [&] {
        if (session == nullptr)
            throw Unavailable("it needs the kernel reads and the card's DMA");
        card = p2p::Peer::open(rest.peer.name()); // this time for DMA
        late = transfer(*session, subject(), settings, false).in_waiting_kernel;
        return "a waiting kernel saw the card's marker";
    });
    const bool ordered = step("card's order", [&] {
        if (!seen)
            throw Unavailable("it needs the card's marker");
        if (late != 0)
            throw std::runtime_error(std::to_string(late) +
                                     " words arrived after a waiting kernel had seen the marker: " +
                                     "the card must send it without relaxed ordering, and after a "
                                     "read from the surface");
        return "the data was complete when that kernel saw the marker";
    });
    step("card's caches", [&] {
        if (!ordered)
            throw Unavailable("it needs the card's order");
        return judge_caches(*session, subject(), transfer(*session, subject(), settings, true));
    });
}

} // namespace cli::selftest
