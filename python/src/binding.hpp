// SPDX-License-Identifier: MIT
// What the parts of the extension module share: a frame, and what keeps its slot.
#pragma once

#include <p2p/internal/fd.hpp>
#include <p2p/internal/gpu_device.hpp>
#include <p2p/internal/ring_core.hpp>

#include <pybind11/pybind11.h>

#include <cxxabi.h>

#include <algorithm>
#include <array>

namespace binding {

namespace py = pybind11;
using p2p::detail::Fd;
using p2p::detail::Patience;
using p2p::detail::RingCore;
using p2p::detail::gpu::Device;

/// Releases the GIL while it exists.
class Unlocked : p2p::detail::Immovable {
public:
    Unlocked() = default;

    // An exiting interpreter ends a daemon thread that asks for the GIL, by unwinding its stack.
    // That would abort the process here, so the thread sleeps until the process has gone.
    ~Unlocked() {
        try {
            PyEval_RestoreThread(state_);
        } catch (const abi::__forced_unwind&) {
            for (;;)
                ::pause();
        }
    }

private:
    PyThreadState* const state_ = PyEval_SaveThread();
};

/// Lets Python's signal handlers run during a wait, so that Ctrl-C ends it at once.
class Signals {
public:
    using Attempt = std::function<p2p::WaitStatus(p2p::detail::Patience&)>;

    Signals();

    /// Calls `attempt` without the GIL, and again after each signal whose handler raises nothing.
    p2p::WaitStatus wait(p2p::detail::Patience patience, const Attempt& attempt) const;

private:
    std::array<Fd, 2> pipe_;
};

/// How a frame's bytes appear as a dense array.
struct Layout {
    std::vector<std::int64_t> shape;
    std::uint8_t type_code = 0; ///< DLPack's DLDataTypeCode
    std::uint8_t bits = 0;
    std::string format; ///< as in Python's struct module
    std::uint64_t size = 0;

    /// Returns the strides, in units of which an element has `element`.
    [[nodiscard]] std::vector<std::int64_t> strides(std::int64_t element) const {
        std::vector<std::int64_t> result(shape.size());
        for (std::size_t axis = shape.size(); axis-- != 0; element *= shape[axis])
            result[axis] = element;
        return result;
    }
};

/// What a ring shares with its frames, which may outlive it.
struct Common {
    Layout layout;
    std::optional<Device> device; ///< is empty if the CPU reads the frames
    void* stream = nullptr;
    Signals signals;
};

/// Keeps a frame's slot from the card, and its memory from being freed. The Python frame and every
/// array made from it share one lease. Any thread may destroy it, with or without the GIL.
class Lease : p2p::detail::Immovable {
public:
    Lease(std::shared_ptr<Common> shared, std::shared_ptr<RingCore> core,
          const p2p::detail::FrameInfo& taken)
        : common(std::move(shared)), ring(std::move(core)), frame(taken) {}

    // NOLINTNEXTLINE(bugprone-exception-escape): release() throws only for a frame that is not held
    ~Lease() {
        // Freeing a closed ring waits for the GPU. A DLPack deleter may come without the GIL.
        std::optional<Unlocked> unlocked;
        if (ring->state() == p2p::detail::RingState::closed && Py_IsInitialized() != 0 &&
            PyGILState_Check() != 0)
            unlocked.emplace();
        if (common->device && !ring->is_forked())
            wait_for_consumers();
        std::exchange(ring, nullptr)->release(frame.number);
    }

    /// Makes `stream` wait for the frame, and the return of the slot wait for `stream`.
    void use_on(void* stream) {
        if (reinterpret_cast<std::uintptr_t>(stream) == p2p::detail::gpu::per_thread_stream) {
            const std::thread::id caller = std::this_thread::get_id();
            per_thread_ = per_thread_.value_or(caller) == caller ? caller : std::thread::id();
            std::erase(consumers_, stream);
        }
        if (stream == common->stream || ring->state() == p2p::detail::RingState::closed ||
            std::ranges::find(consumers_, stream) != consumers_.end())
            return;
        common->device->order(common->stream, stream);
        consumers_.push_back(stream);
    }

    const std::shared_ptr<Common> common;
    std::shared_ptr<RingCore> ring;
    const p2p::detail::FrameInfo frame;

private:
    void wait_for_consumers() const {
        const Device& device = *common->device;
        // Without the ring, the release may free the memory, on which any stream may still have
        // work. The per-thread stream of another thread has no name here.
        if (ring->state() != p2p::detail::RingState::closed &&
            (!per_thread_ || per_thread_ == std::this_thread::get_id())) {
            try {
                for (void* const stream : consumers_)
                    device.order(stream, common->stream);
                return;
            } catch (const p2p::Error&) { // NOLINT(bugprone-empty-catch): a stream may have gone
            }
        }
        const Device::Scope scope(device);
        device.calls.finish_device.attempt(); // the ring's waits report a context that has failed
    }

    // The GIL guards these while the lease is shared.
    std::vector<void*> consumers_;
    /// The thread that has used its per-thread stream, or the empty ID if several have.
    std::optional<std::thread::id> per_thread_;
};

struct Frame {
    /// Returns a share of the lease, because another thread may release the frame.
    [[nodiscard]] std::shared_ptr<Lease> get() const {
        if (!lease)
            throw py::value_error("the frame has been released");
        return lease;
    }

    [[nodiscard]] std::shared_ptr<Lease> on_cpu() const {
        if (get()->common->device)
            throw py::type_error("the frame belongs to a GPU: use your framework's from_dlpack(), "
                                 "or create the ring with device=\"cpu\"");
        return lease;
    }

    std::shared_ptr<Lease> lease;
    std::uint64_t number = lease->frame.number;
    std::uint32_t slot = lease->frame.slot;
    std::optional<p2p::detail::Report> report = lease->frame.report;
};

/// Returns DLPack's device type and the device's number.
std::pair<int, int> dlpack_device(const Common& ring);

/// Orders the consumer's stream, which is numbered as the Python array API says, after the frame.
void dlpack_order(Lease& lease, std::optional<std::intptr_t> stream);

/// Returns a capsule that shares the lease, in the format of DLPack 1.0 or in the older one.
py::capsule dlpack_capsule(std::shared_ptr<Lease> lease, bool versioned);

void define_ring(py::module_& module);

} // namespace binding
