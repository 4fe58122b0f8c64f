// SPDX-License-Identifier: MIT
#pragma once

#include "lease.hpp"

namespace binding {

/// The class gpup2p.Frame. It is used only with the GIL.
class Frame : p2p::detail::Immovable {
public:
    explicit Frame(std::shared_ptr<Lease> lease);
    ~Frame() { let_go(); }

    /// Returns a share of the lease, because another thread may release the frame.
    [[nodiscard]] std::shared_ptr<Lease> get() const;
    /// Does the same for a consumer that keeps this object instead of a share of its own.
    [[nodiscard]] std::shared_ptr<Lease> lend() { return lent_ = get(); }

    /// With the GPU's wait, these two first wait until the frame has arrived.
    const p2p::detail::Report& report();
    [[nodiscard]] std::optional<p2p_record> record(std::int64_t index) const;
    /// Returns a copy with the same report and records, which holds no slot.
    [[nodiscard]] std::unique_ptr<Frame> detached();

    /// Lets go of the slot. A frame to play is sent now.
    void release();
    /// Does the same, but a frame to play is sent only when its arrays have gone too.
    void finish();
    void discard();

    const std::uint64_t number;
    const std::uint32_t slot;
    const std::shared_ptr<Layout> layout;
    const bool plays;

private:
    void let_go();

    std::shared_ptr<Lease> lease_;
    std::shared_ptr<Lease> lent_;
    std::optional<p2p::detail::Report> report_;
};

/// Returns DLPack's device type and the device's number.
std::pair<int, int> dlpack_device(const Common& ring);
void define_dlpack(py::class_<Frame>& frames);

} // namespace binding
