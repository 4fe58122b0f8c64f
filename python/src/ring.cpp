// SPDX-License-Identifier: MIT
// The class gpup2p._native.Ring, and the types of its arguments.
#include "binding.hpp"

#include <pybind11/functional.h>
#include <pybind11/stl.h>

namespace binding {

namespace gpu = p2p::detail::gpu;
using namespace py::literals;
using p2p::GpuApi;
using p2p::WaitStatus;
using Unlocked = py::gil_scoped_release;

namespace {

Device open_device(int index) try {
    return Device(gpu::is_loaded(GpuApi::hip) ? GpuApi::hip : GpuApi::cuda, index);
} catch (const p2p::Error& error) {
    if (error.reason() == p2p::Reason::no_gpu)
        throw p2p::Error(error.reason(), std::string(error.cause()),
                         "name one of those, or pass device=\"cpu\"");
    if (gpu::is_loaded(GpuApi::cuda))
        throw;
    throw p2p::Error(p2p::Reason::no_gpu, "this process has neither HIP nor CUDA",
                     "import PyTorch, CuPy or JAX first, or pass device=\"cpu\"");
}

/// Returns whether this process has loaded a runtime that finds a GPU.
bool has_gpu() try {
    return (gpu::is_loaded(GpuApi::hip) || gpu::is_loaded(GpuApi::cuda)) &&
           open_device(-1).index() >= 0;
} catch (const p2p::Error&) {
    return false;
}

/// A capture ring. Its functions are called with the GIL, which they release while they block.
class Ring {
public:
    /// `gpu` is an index, -1 for the current GPU, or empty for the CPU.
    Ring(const std::string& peer, Layout frames, std::uint32_t slots, std::optional<int> gpu,
         std::uintptr_t stream, p2p::StreamMemory memory, p2p::StreamWait waiter,
         std::int64_t timeout_ns, bool free_running, std::optional<std::uint64_t> credit_register)
        : timeout_(timeout_ns) {
        p2p::RingOptions options = {
            .frame_size = frames.size, .slots = slots, .wait = waiter, .memory = memory};
        options.flow = free_running ? p2p::Flow::free_running : p2p::Flow::credits;
        if (credit_register)
            options.credit_register = p2p::BusAddress{*credit_register};
        const Unlocked unlocked;
        const auto card = p2p::Peer::open(peer);
        common_->layout = std::move(frames);
        if (gpu) {
            const Device& device = common_->device.emplace(open_device(*gpu));
            const Device::Scope scope(device);
            // CUDA also calls its default stream 1.
            if (device.api == GpuApi::hip || stream != 1)
                common_->stream = reinterpret_cast<void*>(stream);
            options.timeout = std::min<std::chrono::nanoseconds>(timeout_, std::chrono::hours(24));
            core_ = RingCore::open(card, options, p2p::GpuStream(device.api, common_->stream));
        } else {
            core_ = RingCore::open(card, options);
        }
    }

    /// The ring must be open.
    [[nodiscard]] py::dict describe() const {
        const p2p::detail::RingLayout& layout = core_->layout();
        const bool gpu_waits = common_->device && core_->stream()->waiter == p2p::StreamWait::gpu;
        py::list slots;
        for (const p2p::BusAddress slot : layout.slots)
            slots.append(slot.value);
        return py::dict(
            "card"_a = layout.peer, "placement"_a = to_string(layout.placement.value()),
            "device"_a = dlpack_device(*common_), "gpu_waits"_a = gpu_waits, "slots"_a = slots,
            "marker"_a = layout.marker.value, "credit"_a = layout.credit.value,
            "records"_a = layout.records ? py::cast(layout.records->value) : py::none());
    }

    /// Gives the ring its stop function.
    void start(std::function<bool()> stop) {
        guard_ =
            core_->start(std::make_shared<p2p::detail::FunctionCard>(nullptr, std::move(stop)));
    }

    Frame next() {
        while (!ending_.stop_requested()) {
            std::shared_ptr<RingCore> core = core_->shared_from_this();
            p2p::detail::FrameInfo frame;
            const WaitStatus status =
                common_->signals.wait({timeout_, ending_.get_token()}, [&](Patience& patience) {
                    return core->next(frame, patience);
                });
            if (status == WaitStatus::reached)
                return {std::make_shared<Lease>(common_, std::move(core), frame)};
            if (status == WaitStatus::cancelled)
                break;
            if (!common_->device || !core->has_free_slot()) // otherwise the stream times the card
                throw core->timeout_error(timeout_);
        }
        throw py::stop_iteration();
    }

    /// Ends the frames, and waits until the GPU has finished those that were taken.
    void drain() {
        ending_.request_stop();
        if (!common_->device || cancelled_)
            return;
        const std::shared_ptr<RingCore> core = core_->shared_from_this();
        common_->signals.wait(p2p::forever,
                              [&](Patience& patience) { return core->drain(patience, true); });
    }

    void cancel() {
        ending_.request_stop();
        if (!std::exchange(cancelled_, true))
            core_->cancel();
    }

    /// Has gpup2p stop the card, unless the stop function does.
    void abort() {
        cancel();
        if (core_ && !guard_)
            core_->stop_card_on_release();
    }

    /// Returns false if the stop function did, and passes on its exception.
    bool close() {
        cancel();
        std::exception_ptr thrown;
        bool stopped = true;
        try {
            const Unlocked unlocked;
            stopped = !guard_ || guard_->stop();
        } catch (const std::exception&) {
            thrown = std::current_exception();
        }
        completed_ = completed();
        {
            RingCore::Handle closing = std::move(core_);
            const Unlocked unlocked;
            closing.reset();
        }
        if (thrown)
            std::rethrow_exception(thrown);
        return stopped;
    }

    [[nodiscard]] std::uint64_t completed() const {
        return core_ ? core_->completed() : completed_;
    }

private:
    const std::shared_ptr<Common> common_ = std::make_shared<Common>();
    const std::chrono::nanoseconds timeout_;
    RingCore::Handle core_; ///< is null once the ring is closed
    std::optional<p2p::StopGuard> guard_;
    std::stop_source ending_;
    bool cancelled_ = false;
    std::uint64_t completed_ = 0;
};

} // namespace

void define_ring(py::module_& module) {
    module.def("has_gpu", has_gpu);
    py::enum_<p2p::StreamMemory>(module, "Memory")
        .value("vram", p2p::StreamMemory::vram)
        .value("host", p2p::StreamMemory::host)
        .value("mirrored", p2p::StreamMemory::mirrored);
    py::enum_<p2p::StreamWait>(module, "Wait")
        .value("auto", p2p::StreamWait::automatic)
        .value("gpu", p2p::StreamWait::gpu)
        .value("host", p2p::StreamWait::host);
    py::class_<Layout>(module, "Layout")
        .def(py::init<std::vector<std::int64_t>, std::uint8_t, std::uint8_t, std::string,
                      std::uint64_t>());
    py::class_<Ring>(module, "Ring")
        .def(py::init<const std::string&, Layout, std::uint32_t, std::optional<int>, std::uintptr_t,
                      p2p::StreamMemory, p2p::StreamWait, std::int64_t, bool,
                      std::optional<std::uint64_t>>())
        .def("describe", &Ring::describe)
        .def("start", &Ring::start)
        .def("next", &Ring::next)
        .def("drain", &Ring::drain)
        .def("cancel", &Ring::cancel)
        .def("abort", &Ring::abort)
        .def("completed", &Ring::completed)
        .def("close", &Ring::close);
}

} // namespace binding
