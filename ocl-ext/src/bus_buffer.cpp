// SPDX-License-Identifier: MIT
#include "bus_buffer.hpp"

#include "log.hpp"
#include "settings.hpp"

#include <p2p/copy.hpp>

#include <algorithm>
#include <map>

namespace ocl {

namespace {

/// Returns whether all devices of a ROCm context are integrated GPUs, whose memory is system RAM.
bool is_integrated(const cl::Context& context) {
    const std::vector<p2p::Gpu> gpus = p2p::Gpu::list();
    return std::ranges::all_of(context.devices, [&](cl_device_id device) {
        return std::ranges::any_of(gpus, [&](const p2p::Gpu& gpu) {
            return cl::Device{next, device}.is_at(gpu.address) && gpu.integrated();
        });
    });
}

p2p::Placement placement_for(const cl::OwnKernels& kernels, const p2p::Peer& peer) {
    if (peer.info().kind == p2p::PeerKind::software)
        return p2p::Placement::host;
    if (!kernels.is_rocm || !is_integrated(kernels.context))
        return p2p::Placement::vram;
    notice("the GPU is an integrated one, so bus-addressable buffers are system RAM");
    return p2p::Placement::host;
}

} // namespace

BusBuffer::BusBuffer(const BufferSpec& asked)
    : Buffer(asked), kernels_(context_of(asked.context)),
      placement_(placement_for(kernels_, *peer)), surface_(kernels_, *peer, asked.size, placement_),
      marker_(kernels_, *peer, page_size, placement_, true) {
    if (tracked())
        kernels_.prepare_acquire();
}

cl_mem BusBuffer::create(const BufferSpec& spec, const void* contents) {
    auto buffer = std::make_unique<BusBuffer>(spec);
    Mem mem(buffer->surface_.view(spec.access, spec.size).release());
    // From here on the buffer is destroyed with `mem`, so it is unpinned before the runtime frees
    // the memory.
    BusBuffer& self = *buffer;
    Mem handle(adopt(std::move(buffer), std::move(mem)));

    const auto* first = static_cast<const std::byte*>(contents);
    const auto devices = context_of(spec.context).devices;
    self.contents_.assign(first, first + (first ? spec.size : 0));
    if (!self.tracked() || devices.size() == 1)
        self.use_on(devices.at(0));
    return handle.release();
}

void BusBuffer::pin(cl_device_id owning_device) {
    const std::scoped_lock lock(pin_mutex_);
    if (pinned_ready_)
        return;
    p2p::Pin surface = surface_.pin(owning_device);
    p2p::Marker marker = marker_.marker(owning_device);
    Pinned made = {std::move(surface), std::move(marker)};
    if (settings().gpu_wait)
        prepare_gpu_wait(owning_device, made);
    made.marker.depend_on(made.surface);
    pinned_.emplace(std::move(made));
    if (settings().stop_on_release) {
        pinned_->marker.pin().stop_card_on_release();
        pinned_->surface.stop_card_on_release();
    }
    if (!contents_.empty()) {
        p2p::copy_to_mapping(pinned_->surface.map(), std::exchange(contents_, {}));
        flush();
    }
    if (!tracked() && peer->info().kind != p2p::PeerKind::software)
        source_.emplace(pinned_->surface);
    owning_device_ = owning_device;
    pinned_ready_ = true;

    const p2p::PinInfo& info = pinned_->surface.info();
    trace(p2p::format_size(spec.size) + " at " + to_string(pinned_->surface.address()) +
          ", marker at " + to_string(pinned_->marker.address()) + ", for peer " + peer->name() +
          (info.gpu ? ", in the VRAM of " + to_string(*info.gpu) + " by route " +
                          std::string(to_string(info.route))
                    : ", in host memory"));
    if (peer->info().translated)
        trace("an IOMMU translates the addresses of " + peer->name() +
              ", so they are not physical addresses: if its driver writes to them with the CPU, "
              "boot with iommu=pt");
}

/// Replaces the marker by one that the kernels of `device` can poll, or says why they cannot.
void BusBuffer::prepare_gpu_wait(cl_device_id device, Pinned& pinned) {
    using enum p2p::StreamMemory;
    const p2p::StreamMemory memory = placement_ == p2p::Placement::vram ? vram : host;
    Locked<std::map<std::pair<cl_device_id, p2p::StreamMemory>, bool>> passed;
    const auto [trial, is_first] = passed->try_emplace({device, memory}, false);
    if (!is_first && !trial->second)
        return;
    try {
        const auto queue = kernels_.context.queue(device);
        if (is_first)
            cl::SignalGate::prove(next, *peer, queue.get(), memory);
        auto gate = std::make_unique<cl::SignalGate>(next, *peer, queue.get(), memory);
        trial->second = true;
        pinned.marker = gate->take_marker();
        gate_ = std::move(gate);
    } catch (const std::exception& error) {
        const auto* known = dynamic_cast<const p2p::Error*>(&error);
        const std::string cause(known ? known->cause() : error.what());
        passed.unlock();
        report(spec.context, "GPUP2P_WAIT=gpu is refused, and the host waits for signals on " +
                                 name_of(device) + ", because " + cause);
    }
}

void BusBuffer::flush() const {
    if (surface_.caches)
        surface_.caches->flush();
}

Event BusBuffer::acquire(const Queue& queue, WaitList list) const {
    if (!tracked())
        return queue.join(list);
    cl_event event = nullptr;
    kernels_.acquire(queue.handle, list, &event);
    return Event(event);
}

const Pinned& BusBuffer::use_on(cl_device_id device) {
    if (!pinned_ready_)
        pin(device);
    if (tracked() && device != owning_device_) {
        const auto gpu = pinned_->surface.info().gpu.value_or(p2p::PciAddress{});
        throw Failure(CL_INVALID_OPERATION,
                      "the buffer belongs to GPU " + to_string(gpu) +
                          ", which used it first: use a queue of that GPU, or write to it through "
                          "a CL_MEM_EXTERNAL_PHYSICAL_AMD buffer");
    }
    return *pinned_;
}

std::uint64_t BusBuffer::target(std::uint32_t value) {
    const std::scoped_lock lock(mutex_);
    return targets_.widen_target(value);
}

std::uint64_t BusBuffer::reading() {
    // Read under the lock, because an old value that was recorded late could look like a
    // wraparound.
    const std::scoped_lock lock(mutex_);
    return readings_.widen(pinned_->marker.word());
}

void BusBuffer::add_mapping(void* address) {
    const std::scoped_lock lock(mutex_);
    mappings_.insert(address);
}

bool BusBuffer::remove_mapping(void* address) {
    const std::scoped_lock lock(mutex_);
    return !mappings_.extract(address).empty();
}

std::size_t BusBuffer::mapping_count() {
    const std::scoped_lock lock(mutex_);
    return mappings_.size();
}

} // namespace ocl
