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

/// A card whose stop function is supplied only when the ring closes. Until then the Python ring
/// holds it, where the garbage collector can see what it refers to.
struct ScriptCard final : p2p::detail::Card {
    void start(const p2p::detail::RingLayout& /*layout*/, Failure /*fail*/) override {}
    p2p::detail::Halt stop() override {
        return p2p::detail::FunctionCard(nullptr, std::exchange(function, nullptr)).stop();
    }

    std::function<bool()> function;
};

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
            if (device.api == GpuApi::hip || stream != gpu::legacy_stream)
                common_->stream = reinterpret_cast<void*>(stream);
            options.timeout = timeout_;
            if (waiter == p2p::StreamWait::gpu)
                options.timeout =
                    std::min<std::chrono::nanoseconds>(timeout_, std::chrono::hours(24));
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

    /// Says that close() will get a stop function.
    void start() { guard_ = core_->start(card_); }

    Frame next() {
        if (!core_)
            throw py::stop_iteration();
        std::shared_ptr<RingCore> core = core_->shared_from_this();
        p2p::detail::FrameInfo frame;
        // A stream ring applies the timeout itself, and only while the card has credit.
        const WaitStatus status =
            common_->signals.wait({common_->device ? p2p::forever : timeout_, ending_.get_token()},
                                  [&](Patience& patience) {
                                      return ending_.stop_requested()
                                                 ? WaitStatus::cancelled
                                                 : core->next(frame, patience, false);
                                  });
        if (status == WaitStatus::timed_out)
            throw core->timeout_error(timeout_);
        if (status == WaitStatus::cancelled)
            throw py::stop_iteration();
        return {std::make_shared<Lease>(common_, std::move(core), frame)};
    }

    /// Ends the iteration, and waits for the frames that were handed out before they had arrived.
    void settle() {
        ending_.request_stop();
        const std::shared_ptr<RingCore> core = core_->shared_from_this();
        if (core->state() != p2p::detail::RingState::failed)
            common_->signals.wait(p2p::forever,
                                  [&](Patience& patience) { return core->settle(patience); });
    }

    void cancel() {
        if (core_)
            core_->cancel();
    }

    /// Returns false if the stop function did, and passes on its exception. With `report`, it also
    /// throws a failure of the ring that no call has reported.
    bool close(std::function<bool()> stop, bool report) {
        ending_.request_stop();
        card_->function = std::move(stop);
        RingCore::Handle core = core_;
        std::exception_ptr thrown;
        bool stopped = true;
        try {
            const Unlocked unlocked;
            stopped = !guard_ || guard_->stop();
            core->close();
            if (report && stopped)
                core->report_failure();
        } catch (const std::exception&) {
            thrown = std::current_exception();
        }
        (Unlocked(), core->close());
        completed_ = core->completed();
        counts_ = core->counts();
        core_ = nullptr;
        (Unlocked(), core.reset());
        if (thrown)
            std::rethrow_exception(thrown);
        return stopped;
    }

    [[nodiscard]] std::uint64_t completed() const {
        return core_ ? core_->completed() : completed_;
    }

    [[nodiscard]] py::tuple counts() const {
        const RingCore::Handle core = core_;
        const p2p::CaptureCounts counts = core ? (Unlocked(), core->counts()) : counts_;
        return py::make_tuple(counts.delivered, counts.dropped, counts.overwritten, counts.damaged);
    }

private:
    const std::shared_ptr<Common> common_ = std::make_shared<Common>();
    const std::shared_ptr<ScriptCard> card_ = std::make_shared<ScriptCard>();
    const std::chrono::nanoseconds timeout_;
    RingCore::Handle core_; ///< is null once the ring is closed
    std::optional<p2p::StopGuard> guard_;
    std::stop_source ending_;
    std::uint64_t completed_ = 0;
    p2p::CaptureCounts counts_;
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
        .def("settle", &Ring::settle)
        .def("cancel", &Ring::cancel)
        .def("counts", &Ring::counts)
        .def("completed", &Ring::completed)
        .def("close", &Ring::close);
}

} // namespace binding
