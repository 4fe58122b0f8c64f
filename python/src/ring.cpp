// SPDX-License-Identifier: MIT
#include "ring.hpp"

#include <pybind11/pybind11.h>

namespace binding {

namespace gpu = p2p::detail::gpu;
using p2p::GpuApi;
using p2p::WaitStatus;
using Unlocked = pybind11::gil_scoped_release;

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

} // namespace

bool has_gpu() try {
    return (gpu::is_loaded(GpuApi::hip) || gpu::is_loaded(GpuApi::cuda)) &&
           open_device(-1).index() >= 0;
} catch (const p2p::Error&) {
    return false;
}

Ring::Ring(const std::string& peer, Layout frames, p2p::RingOptions options, std::optional<int> gpu,
           std::uintptr_t stream)
    : timeout_(options.timeout) {
    const Unlocked unlocked;
    const auto card = p2p::Peer::open(peer);
    options.frame_size = frames.size;
    common->layout = std::move(frames);
    if (gpu) {
        const Device& device = common->device.emplace(open_device(*gpu));
        const Device::Scope scope(device);
        // CUDA also calls its default stream 1.
        if (device.api == GpuApi::hip || stream != 1)
            common->stream = reinterpret_cast<void*>(stream);
        options.timeout = std::min<std::chrono::nanoseconds>(timeout_, std::chrono::hours(24));
        core_ = RingCore::open(card, options, p2p::GpuStream(device.api, common->stream));
        gpu_waits = core_->stream()->waiter == p2p::StreamWait::gpu;
    } else {
        core_ = RingCore::open(card, options);
    }
    layout = core_->layout();
}

void Ring::start(std::function<bool()> stop) {
    guard_ = core_->start(std::make_shared<p2p::detail::FunctionCard>(nullptr, std::move(stop)));
}

std::shared_ptr<Lease> Ring::next() {
    while (!ending_.stop_requested()) {
        std::shared_ptr<RingCore> core = core_->shared_from_this();
        p2p::detail::FrameInfo frame;
        const WaitStatus status =
            common->signals.wait({timeout_, ending_.get_token()},
                                 [&](Patience& patience) { return core->next(frame, patience); });
        if (status == WaitStatus::reached)
            return std::make_shared<Lease>(common, std::move(core), frame);
        if (status == WaitStatus::cancelled)
            break;
        if (!common->device || !core->has_free_slot()) // otherwise the stream times the card
            throw core->timeout_error(timeout_);
    }
    return nullptr;
}

void Ring::drain() {
    ending_.request_stop();
    if (!common->device || cancelled_)
        return;
    const std::shared_ptr<RingCore> core = core_->shared_from_this();
    common->signals.wait(p2p::forever,
                         [&](Patience& patience) { return core->drain(patience, true); });
}

void Ring::cancel() {
    ending_.request_stop();
    if (!std::exchange(cancelled_, true))
        core_->cancel();
}

void Ring::abort() {
    cancel();
    if (core_ && !guard_)
        core_->stop_card_on_release();
}

bool Ring::close() {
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

} // namespace binding
