// SPDX-License-Identifier: MIT
// What gpup2p/_run.py needs for Ring.run() on a GPU.
#include "ring.hpp"

namespace binding {

namespace {

std::unique_ptr<Frame> alias_of(const Ring& ring, const Ring::Use& use,
                                const p2p::StreamSlot& slot) {
    const FrameInfo info = {.slot = slot.index, .data = slot.handle, .size = ring.layout->size};
    return std::make_unique<Frame>(
        std::make_shared<Lease>(Lease::Kind::alias, ring.common, ring.layout, use.core, info));
}

/// `work` gets a stream, and an alias of the slot of each ring.
std::uint64_t run(Ring& ring, Ring* output, const py::function& work, std::uint64_t frames,
                  std::uintptr_t recorder, const std::stop_source& ending) {
    const Ring::Use in(ring);
    std::optional<Ring::Use> out;
    if (output != nullptr)
        out.emplace(*output);
    if (!in.core || (out && !out->core))
        return 0;
    Ring& last = output != nullptr ? *output : ring;
    const auto thread = std::make_shared<const std::thread::id>(std::this_thread::get_id());
    ring.runner = last.runner = thread;
    const auto queue = [&](void* stream, const p2p::StreamSlot& from, const p2p::StreamSlot& to) {
        const py::gil_scoped_acquire locked;
        work(reinterpret_cast<std::uintptr_t>(stream), alias_of(ring, in, from),
             out ? alias_of(*output, *out, to) : nullptr);
    };

    // Making and destroying it both wait for the stream.
    const auto destroy = [](p2p::detail::Run* ended) { (Unlocked(), delete ended); };
    const std::unique_ptr<p2p::detail::Run, decltype(destroy)> running(
        (Unlocked(), new p2p::detail::Run(*in.core, out ? out->core.get() : nullptr, queue, frames,
                                          reinterpret_cast<void*>(recorder))));
    // Closing a ring waits for the frames that have work, so no more may get any.
    const auto end = [&] { ending.request_stop(); };
    const std::stop_callback with_ring(ring.closing(), end);
    const std::stop_callback with_output(last.closing(), end);
    const Signals& signals = ring.common->signals;
    signals.wait({p2p::forever, ending.get_token()},
                 [&](Patience& patience) { return running->advance(patience); });
    signals.wait(p2p::forever, [&](Patience& patience) { return running->finish(patience); });
    return running->good();
}

/// The stream is never destroyed, because the frameworks remember it with their cached memory.
std::uintptr_t make_recorder(const Ring& ring) {
    void* stream = nullptr;
    const Device& device = ring.common->device.value();
    device.call(device.calls.create_stream, &stream, p2p::detail::gpu::stream_non_blocking);
    return reinterpret_cast<std::uintptr_t>(stream);
}

} // namespace

void define_run(py::module_& module) {
    module.def("run", run);
    module.def("make_recorder", make_recorder);
}

} // namespace binding
