// SPDX-License-Identifier: MIT
#include "ring/stream/state.hpp"

namespace p2p {

using detail::StreamState;

namespace {

StreamState& stream_of(const std::shared_ptr<detail::RingState>& state) {
    return static_cast<StreamState&>(*state);
}

} // namespace

StreamFrame& StreamFrame::operator=(StreamFrame&& other) noexcept {
    StreamFrame taken(std::move(other));
    std::swap(ring_, taken.ring_);
    std::swap(number_, taken.number_);
    std::swap(exceptions_, taken.exceptions_);
    handle_ = taken.handle_;
    slot_ = taken.slot_;
    return *this;
}

StreamFrame::~StreamFrame() {
    if (ring_)
        ring_->release(*this);
}

std::optional<p2p_record> StreamFrame::record(std::chrono::nanoseconds timeout) const {
    return ring_->record(*this, timeout);
}

StreamRing::StreamRing(const Peer& peer, GpuStream stream, const StreamOptions& options)
    : Ring(detail::closing_handle(
          std::make_shared<StreamState>(peer, detail::set_up(peer, stream, options), options))) {}

std::optional<StreamFrame> StreamRing::next(std::chrono::nanoseconds timeout) {
    return stream_of(state_).next(timeout);
}

bool StreamRing::replay(std::uint32_t frames, std::chrono::nanoseconds timeout) {
    return stream_of(state_).replay(frames, timeout);
}

WaitStatus StreamRing::drain(std::chrono::nanoseconds timeout) {
    return stream_of(state_).drain(timeout);
}

std::uint64_t StreamRing::completed() const { return stream_of(state_).gpu().gate->completed(); }

void StreamRing::check() const { stream_of(state_).check(); }

StreamWait StreamRing::waiter() const { return stream_of(state_).gpu().waiter; }

const std::string& StreamRing::fallback_reason() const {
    return stream_of(state_).gpu().fallback_reason;
}

p2p_stream_state* StreamRing::device() const {
    state_->play(); // a persistent kernel may be all that ever waits
    return static_cast<p2p_stream_state*>(stream_of(state_).gpu().gate->state().handle.get());
}

} // namespace p2p
