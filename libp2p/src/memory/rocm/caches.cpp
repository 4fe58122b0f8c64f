// SPDX-License-Identifier: MIT
// Makes data that a card has written to VRAM visible to GPU kernels, by flushing the GPU's host
// data path (HDP) and invalidating its caches.
#include "loader/hsa.hpp"

#include <p2p/internal/gpu_device.hpp>
#include <p2p/internal/memory.hpp>
#include <p2p/internal/pci.hpp>
#include <p2p/internal/text.hpp>
#include <p2p/rocm.hpp>

#include <fcntl.h>

#include <map>

namespace p2p::rocm {

using namespace detail;

namespace {

/// Maps each HDP flush register to its GPU's open PCI configuration file. The files are never
/// closed, just as ROCm never unmaps the registers.
using ConfigSpaces = Locked<std::map<volatile std::uint32_t*, Fd>>;

} // namespace

Caches::Caches(const void* pointer) {
    const hsa::Handle gpu = hsa::owner_of(pointer);
    // The pointers stay null if the GPU has no such register, as under SR-IOV.
    volatile std::uint32_t* registers[2] = {};
    hsa::calls().agent_info.attempt(gpu, hsa::AgentInfo::hdp_flush, &registers);
    flush_register_ = registers[0];

    const ConfigSpaces spaces;
    if (flush_register_ != nullptr && !spaces->contains(flush_register_)) {
        const std::string path = pci::sysfs_path(hsa::address_of(gpu)) + "/config";
        Fd config(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
        if (!config)
            throw_errno("open " + path, errno);
        spaces->emplace(flush_register_, std::move(config));
    }
}

void Caches::flush() const {
    device_fence();
    if (flush_register_ == nullptr)
        return;
    *flush_register_ = 1;
    // The write is posted, so read from the same device to wait for it to arrive. Read
    // configuration space: some platforms mishandle a read of the flush register, which amdgpu also
    // avoids, and the buffer's VRAM may be outside the BAR.
    std::uint32_t ids = 0;
    const int config = ConfigSpaces()->at(flush_register_).get();
    if (::pread(config, &ids, sizeof ids, 0) < 0)
        throw_errno("read the GPU's PCI configuration", errno);
}

void Caches::acquire(void* stream) const {
    const gpu::Device hip(GpuStream(GpuApi::hip, stream));
    if (hip.is_capturing(stream))
        throw Error(Reason::unsupported,
                    "the cache flush and acquire cannot be captured in a HIP graph",
                    "call acquire() before each hipGraphLaunch()");
    flush();
    // By default, recording an event sends a barrier packet with system-scope fences.
    hip.calls.record_event(hip.make_event().get(), stream);
}

} // namespace p2p::rocm
