// SPDX-License-Identifier: MIT
#include "runtime/gate.hpp"

#include <algorithm>
#include <bit>

namespace p2p::detail {

Gate::Gate(Runtime& runtime, const p2p_stream& layout, std::vector<std::uint64_t> slots,
           bool on_gpu)
    : runtime_(runtime), layout_(layout), slots_(std::move(slots)),
      control_(runtime.allocate_host(sizeof(p2p_control_page))) {
    const std::uint64_t size = sizeof layout_ + std::span(slots_).size_bytes();
    state_ = on_gpu ? runtime.allocate_device(size) : runtime.allocate_host(size);
    layout_.control = on_gpu ? runtime.address(control_) : 0;
    layout_.ready = layout_.lag;
    rewind();
}

void Gate::rewind() {
    std::ranges::fill(control_.host, std::byte{0});
    const auto head = std::bit_cast<std::array<std::uint64_t, sizeof layout_ / 8>>(layout_);
    std::vector<std::uint64_t> words = slots_;
    words.insert(words.begin(), head.begin(), head.end());
    const std::span bytes = std::as_bytes(std::span(words));
    if (state_.host.empty())
        runtime_.upload(state_, bytes);
    else
        std::ranges::copy(bytes, state_.host.begin());
}

std::atomic_ref<unsigned> Gate::host_status() const {
    return std::atomic_ref(reinterpret_cast<p2p_stream*>(state_.host.data())->status);
}

} // namespace p2p::detail
