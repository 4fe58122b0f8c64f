// SPDX-License-Identifier: MIT
#include "dmabufs.hpp"

#include <p2p/internal/threads.hpp>

#include <gst/allocators/allocators.h>
#include <poll.h>

namespace gst {

struct Dmabufs::Loan : p2p::detail::Immovable {
    Loan(std::shared_ptr<Dmabufs> from, p2p::Frame of)
        : lender(std::move(from)), frame(std::move(of)) {
        lender->lent_[frame.slot()] = true;
    }

    ~Loan() {
        while (!is_idle(-1) && errno == EINTR) {
        }
        lender->lent_[frame.slot()] = false;
    }

    /// A dma-buf polls as writable once all of its fences have signalled, also those of readers.
    [[nodiscard]] bool is_idle(int timeout_ms) const {
        pollfd entry = {.fd = lender->fds_[frame.slot()].get(), .events = POLLOUT};
        return ::poll(&entry, 1, timeout_ms) > 0;
    }

    /// An element may free its input as soon as it has submitted a job, and must not be held up.
    static void end(gpointer given) {
        const auto* const loan = static_cast<Loan*>(given);
        try {
            if (!loan->is_idle(0))
                return p2p::detail::start_thread("gpup2p-fence", [loan] { delete loan; });
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): this thread waits instead
        }
        delete loan;
    }

    const std::shared_ptr<Dmabufs> lender;
    const p2p::Frame frame;
};

Dmabufs::Dmabufs(std::span<const p2p::Pin> slots)
    : allocator_(gst_dmabuf_allocator_new()), lent_(slots.size()) {
    for (const p2p::Pin& pin : slots)
        fds_.emplace_back(pin.export_dmabuf());
}

GstMemory* Dmabufs::lend(p2p::Frame frame, gsize size) {
    GstMemory* memory = gst_dmabuf_allocator_alloc_with_flags(
        allocator_.get(), fds_[frame.slot()].get(), size, GST_FD_MEMORY_FLAG_DONT_CLOSE);
    // A copy of a buffer shares its memory, so the slot belongs to the memory.
    gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), g_quark_from_static_string("gpup2p-slot"),
                              new Loan(shared_from_this(), std::move(frame)), Loan::end);
    return memory;
}

} // namespace gst
