// SPDX-License-Identifier: MIT
#include "bus_buffer.hpp"

#include "log.hpp"
#include "settings.hpp"

#include <p2p/copy.hpp>

#include <algorithm>

namespace ocl {

cl_mem BusBuffer::create(const BufferSpec& spec, const void* contents) {
    auto buffer = std::make_unique<BusBuffer>(spec);
    Mem mem(buffer->storage_.surface().view(spec.access, spec.size).release());
    // From here on the buffer is destroyed with `mem`, so it is unpinned before the runtime frees
    // the memory.
    BusBuffer& self = *buffer;
    Mem handle(adopt(std::move(buffer), std::move(mem)));

    const auto* first = static_cast<const std::byte*>(contents);
    const auto devices = context_of(spec.context).devices;
    if (self.tracked() && devices.size() > 1) {
        self.contents_.assign(first, first + (first ? spec.size : 0));
    } else {
        const Pinned& pinned = self.use_on(devices.at(0));
        if (first) {
            p2p::copy_to_mapping(pinned.surface.map(), {first, spec.size});
            self.storage_.flush();
        }
    }
    return handle.release();
}

void BusBuffer::pin(cl_device_id owning_device) {
    const std::scoped_lock lock(pin_mutex_);
    if (pinned_ready_)
        return;
    Pinned made = storage_.pin(owning_device);
    if (settings().gpu_wait)
        gate_ = prepare_gpu_wait(*peer, spec.context, owning_device, made);
    made.marker.depend_on(made.surface);
    pinned_.emplace(std::move(made));
    if (settings().stop_on_release) {
        pinned_->marker.pin().stop_card_on_release();
        pinned_->surface.stop_card_on_release();
    }
    if (!contents_.empty()) {
        p2p::copy_to_mapping(pinned_->surface.map(), std::exchange(contents_, {}));
        storage_.flush();
    }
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
    return targets_.widen(value);
}

std::uint64_t BusBuffer::reading() {
    // Read under the lock, because an old value that was recorded late could look like a
    // wraparound.
    const std::scoped_lock lock(mutex_);
    return readings_.widen(pinned_->marker.word());
}

void BusBuffer::add_mapping(void* address) {
    const std::scoped_lock lock(mutex_);
    mappings_.push_back(address);
}

bool BusBuffer::remove_mapping(void* address) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find(mappings_.begin(), mappings_.end(), address);
    if (found == mappings_.end())
        return false;
    mappings_.erase(found);
    return true;
}

std::size_t BusBuffer::mapping_count() {
    const std::scoped_lock lock(mutex_);
    return mappings_.size();
}

} // namespace ocl
