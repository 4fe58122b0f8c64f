// SPDX-License-Identifier: MIT
#include "external_buffer.hpp"

#include "log.hpp"
#include "settings.hpp"
#include "step.hpp"

#include <p2p/copy.hpp>
#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/internal/pci.hpp>

#include <algorithm>
#include <map>

namespace ocl {

namespace {

bool has_owning_gpu_of(const cl::Context& context, const BusBuffer& buffer) {
    const auto gpu = buffer.pinned()->surface.info().gpu;
    return gpu && std::ranges::any_of(context.devices, [&](cl_device_id device) {
               return cl::Device{next, device}.is_at(*gpu);
           });
}

// Returns an empty string if GPU kernels can. Only amdgpu-dkms can map another device's BAR. It
// gives the GPU the physical address, which does not work if an IOMMU translates the GPU's
// accesses.
std::string why_rocm_cannot_reach_a_bar() {
    if (!p2p::detail::rocm_is_dkms())
        return "the in-tree amdgpu cannot map another device's BAR";
    for (const p2p::Gpu& gpu : p2p::Gpu::list()) {
        const std::string domain = p2p::detail::pci::iommu_type(gpu.address);
        if (p2p::detail::gpu_driver(gpu.driver).supports_rocm && !domain.empty() &&
            domain != "identity")
            return "an IOMMU translates the GPU's addresses; iommu=pt would allow direct writes";
    }
    return {};
}

/// Returns whether the devices use mappings of the card's device file in place. rusticl on amdgpu,
/// for one, copies those. The test uses a scratch pin, because it must not write to the card's BAR.
bool wraps_mappings_in_place(const cl::Context& context, const p2p::Peer& peer) {
    const Locked<std::map<std::vector<cl_device_id>, bool>> passed;
    if (!passed->contains(context.devices)) {
        const auto scratch = std::make_shared<p2p::Pin>(p2p::Pin::host(peer, page_size));
        const auto mem = cl::wrap(context, scratch->map());
        context.attach(mem.get(), scratch);
        passed->emplace(context.devices, cl::is_in_place(context, mem.get(), scratch->map()));
    }
    return passed->at(context.devices);
}

bool contains(const p2p::Pin& pin, p2p::BusAddress address, std::size_t size) {
    const std::uint64_t offset = address.value - pin.address().value;
    return address >= pin.address() && offset < pin.size() && size <= pin.size() - offset;
}

} // namespace

cl_mem ExternalBuffer::create(const BufferSpec& spec, const cl_bus_address_amd& addresses) {
    auto buffer = std::make_unique<ExternalBuffer>(spec, addresses);
    Mem handle = buffer->allocate();
    return adopt(std::move(buffer), std::move(handle));
}

ExternalBuffer::ExternalBuffer(const BufferSpec& asked, const cl_bus_address_amd& addresses)
    : Buffer(asked),
      surface_(*peer, {addresses.surface_bus_address}, asked.size, p2p::Caching::write_combined),
      marker_(*peer, {addresses.marker_bus_address}, page_size, p2p::Caching::uncached) {
    if (surface_.bytes().size() < spec.size)
        throw Failure(CL_MEM_OBJECT_ALLOCATION_FAILURE,
                      "the surface would cover the reserved bytes at the end of a marker's page");
}

std::string ExternalBuffer::why_staged() const {
    if (settings().always_stage)
        return "GPUP2P_EXTERNAL asks for it";
    const p2p::PeerInfo info = peer->info();
    const cl::Context context = context_of(spec.context);
    if (info.kind != p2p::PeerKind::software && context.first().is_rocm()) {
        // The GPU driver assumes that the pages are physically contiguous. With an IOMMU, VRAM that
        // is contiguous for the card may be physically scattered.
        if (surface_.owner() && info.translated)
            return "the destination is contiguous only in the card's address space";
        if (std::string why = why_rocm_cannot_reach_a_bar(); !why.empty())
            return why;
        if (surface_.owner() && has_owning_gpu_of(context, *surface_.owner()))
            return "a GPU would write to its own BAR, which PCIe need not route back";
    }
    try {
        return wraps_mappings_in_place(context, *peer)
                   ? ""
                   : "the runtime copies another device's memory instead of using it in place";
    } catch (const p2p::Error& error) {
        return std::string(error.cause());
    }
}

Mem ExternalBuffer::allocate() {
    const std::span<std::byte> bytes = surface_.bytes().first(spec.size);
    std::string why = why_staged();
    if (why.empty()) {
        try {
            Mem direct(cl::wrap(context_of(spec.context), bytes, spec.access).release());
            notice("external buffers: direct (the device writes to the destination)");
            return direct;
        } catch (const Failure& failure) {
            why = failure.cause();
        }
    }
    notice("external buffers: staged (a CPU copy follows each write), as " + why);
    mirror_ = std::make_unique<Mirror>(bytes);
    // The layer maps this buffer, so the flags that restrict host access are removed.
    std::vector<std::byte> zeros(spec.size);
    const cl_mem_flags host_limits =
        CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;
    const cl_mem_flags flags =
        (spec.access & ~host_limits) | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    return Mem(context_of(spec.context).buffer(flags, spec.size, zeros.data()).release());
}

Event ExternalBuffer::enqueue_fetch(const Queue& queue, WaitList list) const {
    if (settings().send_whole)
        return nullptr;
    return enqueue_copy(queue, list, CL_MAP_READ | CL_MAP_WRITE, 0, spec.size,
                        [this](std::byte* bounce) { mirror_->fetch(bounce); });
}

Event ExternalBuffer::enqueue_send(const Queue& queue, cl_event written,
                                   std::optional<Region> region) const {
    const bool changes_only = !region && !settings().send_whole;
    const Region part = region.value_or(Region{0, spec.size});
    const std::size_t extent =
        (part.slices - 1) * part.slice_pitch + (part.rows - 1) * part.row_pitch + part.width;
    const auto send = [this, part, changes_only](const std::byte* from) {
        if (changes_only)
            mirror_->send_changes(from);
        for (std::size_t row = 0; !changes_only && row < part.slices * part.rows; ++row) {
            const std::size_t at =
                row / part.rows * part.slice_pitch + row % part.rows * part.row_pitch;
            mirror_->send(part.offset + at, {from + at, part.width});
        }
        if (surface_.owner())
            surface_.owner()->flush();
    };
    return enqueue_copy(queue, {1, &written}, CL_MAP_READ, part.offset, extent, send);
}

Event ExternalBuffer::enqueue_copy(const Queue& queue, WaitList after, cl_map_flags flags,
                                   std::size_t offset, std::size_t size,
                                   std::function<void(std::byte*)> work) const {
    cl_event mapped = nullptr;
    cl_int error = CL_SUCCESS;
    void* staging = next.clEnqueueMapBuffer(queue.handle, mem, CL_FALSE, flags, offset, size,
                                            after.count, after.events, &mapped, &error);
    check(error, "map a bounce buffer");

    auto job = std::make_unique<Job>(queue, Event(mapped), mem, "a bounce-buffer copy");
    job->work = [this, staging, work = std::move(work)] {
        work(static_cast<std::byte*>(staging));
        surface_.check();
    };
    job->on_finish = [this](cl_int status) {
        if (status < 0)
            mirror_->discard();
    };
    const WaitList list = job->wait_list();
    // ROCm sends no packet for the unmap, so the unmap alone would not block the queue.
    job->add_tail(queue.join(list));
    Event tail;
    try {
        tail = enqueue("unmap a bounce buffer", next.clEnqueueUnmapMemObject, queue.handle, mem,
                       staging, list.count, list.events);
    } catch (const Failure& failure) {
        job->finish(failure.code); // the queue already waits for it
        throw;
    }
    submit(queue, std::move(job), tail);
    return tail;
}

void ExternalBuffer::check_signal_offset(cl_ulong offset) const {
    constexpr std::size_t word = sizeof(std::uint32_t);
    if (offset > round_up(spec.size, page_size) + page_size - word)
        throw Failure(CL_INVALID_BUFFER_SIZE, "the offset is beyond the buffer");
    if (offset % word != 0 || offset > marker_.bytes().size() - word)
        throw Failure(CL_INVALID_VALUE, "the offset must be a multiple of 4, and at most " +
                                            std::to_string(marker_.bytes().size() - word));
}

Event ExternalBuffer::enqueue_signal(const Queue& queue, const Event& gate, std::uint32_t value,
                                     std::size_t offset) const {
    auto job = std::make_unique<Job>(queue, retain(gate.get()), mem, "clEnqueueWriteSignalAMD");
    job->work = [this, value, offset] {
        // Use a plain store between fences, because a locked instruction would also read the BAR.
        auto& word = *reinterpret_cast<std::uint32_t*>(&marker_.bytes()[offset]);
        device_fence();
        std::atomic_ref(word).store(value, std::memory_order_release);
        device_fence();
        marker_.check();
        if (BusBuffer* owner = marker_.owner()) {
            // Record this value even if no wait is active, or a wraparound could be missed.
            owner->reading();
            recheck_waits();
        }
    };
    Event tail = queue.join(job->wait_list());
    submit(queue, std::move(job), tail);
    return tail;
}

Destination::Destination(const p2p::Peer& peer, p2p::BusAddress address, std::size_t size,
                         p2p::Caching caching) {
    owner_mem_ = retain_matching([&](Buffer& buffer) {
        const auto* candidate = dynamic_cast<BusBuffer*>(&buffer);
        const Pinned* pinned = candidate ? candidate->pinned() : nullptr;
        return pinned && buffer.peer.get() == &peer &&
               (contains(pinned->surface, address, size) ||
                contains(pinned->marker.pin(), address, size));
    });
    if (!owner_mem_) {
        pin_ = &window_.emplace(p2p::Pin::window(peer, address, size, caching));
        bytes_ = pin_->map();
        return;
    }

    owner_ = find<BusBuffer>(owner_mem_.get());
    const Pinned& pinned = *owner_->pinned();
    if (contains(pinned.surface, address, size)) {
        pin_ = &pinned.surface;
        bytes_ = pin_->map().subspan(address.value - pin_->address().value, size);
    } else {
        pin_ = &pinned.marker.pin();
        bytes_ = pin_->map().first(std::min(size, p2p::Marker::writable_size));
    }
    ++owner_->aliases;
}

Destination::~Destination() {
    if (owner_)
        --owner_->aliases;
}

} // namespace ocl
