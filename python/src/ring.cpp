// SPDX-License-Identifier: MIT
#include "ring.hpp"

#include <thread>

namespace binding {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

namespace {

Description describe(const p2p::Peer& peer, const p2p::Ring& ring) {
    Description result = {.card = peer.name(),
                          .placement = std::string(to_string(ring.pins()[0].info().placement)),
                          .marker_address = ring.marker_address().value,
                          .credit_address = ring.credit_address().value};
    for (const p2p::BusAddress slot : ring.slot_addresses())
        result.slot_addresses.push_back(slot.value);
    if (ring.slot_addresses().size() <= P2P_RECORD_SLOTS)
        result.record_address = ring.record_address().value;
    return result;
}

} // namespace

Ring::Ring(const Options& options) : options_(options) {
    const auto peer = p2p::Peer::open(options.peer);
    std::optional<p2p::BusAddress> credit;
    if (options.credit_register)
        credit = p2p::BusAddress{*options.credit_register};
    common->layout = options.layout;
    if (options.gpu) {
        const Device& device = common->device.emplace(*options.gpu);
        const Device::Scope scope(device);
        // CUDA also calls its default stream 1.
        if (device.is_hip() || options.stream != 1)
            common->stream = reinterpret_cast<void*>(options.stream);
        on_gpu_.emplace(peer, p2p::GpuStream(device.api(), common->stream),
                        p2p::StreamOptions{.frame_size = options.layout.size,
                                           .slots = options.slots,
                                           .timeout = std::min<nanoseconds>(options.timeout, 24h),
                                           .wait = options.wait,
                                           .memory = options.memory,
                                           .credit_register = credit});
    } else {
        const p2p::RingOptions ring = {.frame_size = options.layout.size,
                                       .slots = options.slots,
                                       .flow = options.free_running ? p2p::Flow::free_running
                                                                    : p2p::Flow::credits,
                                       .credit_register = credit};
        // The software peer plays only a ring that asked for VRAM, and puts it in system RAM.
        if (options.memory == p2p::StreamMemory::host &&
            peer.info().kind != p2p::PeerKind::software)
            on_cpu_ = p2p::FrameRing::host(peer, ring);
        else
            on_cpu_.emplace(peer, p2p::Gpu::nearest(peer), ring);
    }
    description = describe(peer, ring());
    description.gpu_waits = on_gpu_ && on_gpu_->waiter() == p2p::StreamWait::gpu;
}

const p2p::Ring& Ring::ring() const {
    return on_gpu_ ? static_cast<const p2p::Ring&>(*on_gpu_) : *on_cpu_;
}

void Ring::expect_stop() {
    guard_ = ring().start([](const p2p::Ring& /*ring*/) {}, [this] { return stopped_; });
}

bool Ring::wait_for_slot(nanoseconds slice) {
    const auto is_free = [&] {
        return common->held.empty() || taken_ - common->held.front() < options_.slots;
    };
    std::unique_lock lock(common->mutex);
    return options_.free_running || is_free() || common->returned.wait_for(lock, slice, is_free);
}

std::shared_ptr<Lease> Ring::next(nanoseconds slice, Clock::time_point began) {
    const std::scoped_lock lock(waiting_);
    if (common->ended)
        return nullptr;
    slice = std::min(slice, options_.timeout);
    const bool has_slot = wait_for_slot(slice);
    std::shared_ptr<Lease> lease;
    if (has_slot && on_gpu_) {
        const Device::Scope scope(*common->device);
        if (auto frame = on_gpu_->next(slice))
            lease = std::make_shared<Lease>(common, std::move(*frame));
    } else if (has_slot) {
        if (auto frame = on_cpu_->next(slice))
            lease = std::make_shared<Lease>(common, std::move(*frame));
    }
    if (lease) {
        taken_ = lease->number + 1;
        return lease;
    }

    // A stream ring times the card itself.
    if (common->ended || (has_slot && on_gpu_) || Clock::now() - began < options_.timeout)
        return nullptr;
    const std::string frame = "frame " + std::to_string(taken_.load());
    if (!has_slot)
        throw p2p::Error(p2p::Reason::timed_out,
                         frame + " has no slot, because frame " +
                             std::to_string(taken_ - options_.slots) +
                             " or an array made from it is still in use",
                         "copy the frames that you keep, or give the ring more slots");
    throw p2p::Error(p2p::Reason::timed_out,
                     "the card did not finish " + frame + " within " +
                         std::to_string(options_.timeout / 1ms) + " ms",
                     "check that the card is running, or raise the ring's timeout");
}

bool Ring::drain(nanoseconds slice) {
    common->ended = true;
    const std::scoped_lock lock(waiting_);
    if (!on_gpu_ || common->cancelled)
        return true;
    // StreamRing::drain() would leave out the frames that are still held.
    const Device::Scope scope(*common->device);
    for (const Clock::time_point began = Clock::now(); !common->device->is_idle(common->stream);) {
        const Clock::duration waited = Clock::now() - began;
        if (waited >= slice)
            return false;
        std::this_thread::sleep_for(waited / 8);
    }
    on_gpu_->check();
    return true;
}

void Ring::cancel() {
    const std::scoped_lock lock(common->mutex);
    common->ended = true;
    if (!common->cancelled.exchange(true))
        ring().cancel();
}

std::uint64_t Ring::completed() {
    const std::scoped_lock lock(common->mutex);
    if (!common->device)
        return taken_;
    return common->closed ? completed_ : on_gpu_->completed();
}

void Ring::close(Card card) {
    if (common->process != ::getpid()) // libp2p leaves the parent's ring alone
        return;
    cancel();
    const std::scoped_lock lock(waiting_);
    if (!on_cpu_ && !on_gpu_)
        return;
    {
        const std::scoped_lock common_lock(common->mutex);
        common->closed = true;
        completed_ = on_gpu_ ? on_gpu_->completed() : 0;
    }
    stopped_ = card == Card::stopped;
    if (card == Card::running && !guard_)
        ring().stop_card_on_release();
    guard_.reset();
    on_cpu_.reset();
    if (!on_gpu_)
        return;
    std::optional<Device::Scope> scope;
    try {
        scope.emplace(*common->device);
    } catch (const p2p::Error&) { // NOLINT(bugprone-empty-catch): the runtime has shut down
    }
    on_gpu_.reset();
}

} // namespace binding
