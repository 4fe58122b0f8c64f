// SPDX-License-Identifier: MIT
// What a stream ring needs from HIP, CUDA or OpenCL. libp2p links against none of them.
#pragma once

#include "link/link.hpp"
#include "runtime/rows.hpp"

#include <p2p/rocm.hpp>
#include <p2p/stream_ring.hpp>

namespace p2p::detail {

/// Memory that the GPU can reach.
struct GpuMemory {
    /// A device pointer or a cl_mem, which owns the memory or the GPU's mapping of it.
    std::shared_ptr<void> handle;
    /// The CPU's mapping, if this is system RAM.
    std::span<std::byte> host = {};
    /// The GPU's address, or 0 if only Runtime::address() can find it.
    std::uint64_t address = 0;
};

/// A word of system RAM that the GPU can write.
struct GpuWord {
    std::uint32_t* host = nullptr;
    std::uint64_t address = 0; ///< is needed only if Runtime::stores_from_gpu()
};

/// Memory that both the card and the GPU can reach. `T` is Pin or Marker.
template <typename T>
struct Shared {
    T card;
    GpuMemory gpu;
};

/// The kernels of kernels.cl.
enum class Kernel : std::size_t { gate, credit, step, loop_step, probe, resident, linger, signal };
inline constexpr std::array kernel_names = {"gpup2p_gate",      "gpup2p_credit", "gpup2p_step",
                                            "gpup2p_loop_step", "gpup2p_probe",  "gpup2p_resident",
                                            "gpup2p_linger",    "gpup2p_signal"};
/// Returns the text of those kernels, with their headers in front.
const char* kernel_source();

struct Launch {
    Kernel kernel;
    const GpuMemory& state;
    std::uint32_t first = 0;
    std::uint32_t second = 0;
    std::uint32_t frames = 1;
    std::uint32_t groups = 1;
    const GpuMemory& output = state;
};

/// Recorded work.
struct Graph {
    std::function<void()> launch;
    std::size_t nodes = 0;
};

/// One stream, and its GPU. Failures throw Error.
class Runtime : Immovable {
public:
    static std::shared_ptr<Runtime> open(GpuStream stream);

    virtual ~Runtime() = default;

    /// Returns a value that only runtimes on the same stream share.
    [[nodiscard]] virtual std::pair<const void*, int> identity() const = 0;
    /// Returns the environment variable that makes each launch block, or null if none is set.
    [[nodiscard]] virtual const char* blocking_variable() const { return nullptr; }
    /// Returns whether the kernels run on the CPU, where a polling kernel would take a whole core.
    [[nodiscard]] virtual bool is_cpu() const { return false; }
    /// Returns whether the stream is recording a graph instead of running its work.
    [[nodiscard]] virtual bool is_capturing() const { return false; }
    /// Returns a name such as "gfx90a".
    [[nodiscard]] virtual std::string architecture() const = 0;

    /// These allocate memory that the card can reach too. A running kernel sees a `polled` marker
    /// change.
    Shared<Pin> slot(const Peer& peer, StreamMemory memory, std::uint64_t size);
    Shared<Marker> marker(const Peer& peer, StreamMemory memory, std::uint64_t start, bool polled);

    virtual GpuMemory allocate_device(std::uint64_t size) = 0;
    /// Allocates page-aligned system RAM that a running kernel and the CPU see alike. The runtime
    /// may have left old contents in it.
    virtual GpuMemory allocate_host(std::uint64_t size) = 0;
    virtual std::uint64_t address(const GpuMemory& memory) { return memory.address; }
    /// Returns a range of a buffer, which it keeps alive.
    virtual std::shared_ptr<void> part(const std::shared_ptr<void>& buffer, std::uint64_t offset,
                                       std::uint64_t size) = 0;
    /// Returns the number of bytes of which a part's offset must be a multiple.
    [[nodiscard]] virtual std::uint64_t alignment() const { return 1; }
    virtual void copy(const RowCopy& rows) = 0;
    /// Writes the start of `memory` in stream order, and waits for that.
    virtual void upload(const GpuMemory& memory, std::span<const std::byte> bytes) = 0;

    /// Compiles and loads the kernels.
    virtual void load() = 0;
    virtual void launch(const Launch& launch) = 0;
    /// Returns whether record() works, on the stream `recorder` or, if that is null, on this one.
    [[nodiscard]] virtual bool can_record(void* /*recorder*/) const { return false; }
    /// Records what `work` queues on that stream, to which launch() and barrier() go meanwhile. The
    /// graph is launched on this stream.
    virtual Graph record(void* /*recorder*/, const std::function<void()>& /*work*/) { return {}; }
    /// Queues whatever makes the work on either side see memory as other devices do.
    virtual void barrier() {}
    /// Makes writes that the host has seen arrive visible to the work that is queued next.
    virtual void acquire() {
        flush_bar();
        barrier();
    }
    /// Returns whether the GPU has a cache behind its BAR, which only flush_bar() empties.
    [[nodiscard]] bool has_bar_cache() const { return caches_.has_value(); }
    /// Any thread may call this.
    void flush_bar() const {
        if (caches_)
            caches_->flush();
    }
    /// Stores `value` when the work so far has finished. Later work waits for no thread of the
    /// host. A runtime has one word for this, and no store follows finish().
    virtual void store(const GpuWord& word, std::uint32_t value) = 0;
    [[nodiscard]] virtual bool stores_from_gpu() const { return true; }
    /// Returns true if the work so far is known to have finished.
    [[nodiscard]] virtual bool is_idle() const { return false; }
    /// Makes sure that the queued work starts.
    virtual void submit() {}
    /// Returns a function that tells whether the work so far has finished, and throws if it has
    /// failed.
    [[nodiscard]] virtual std::function<bool()> mark() = 0;
    virtual void finish() = 0;

protected:
    struct ShareRequest {
        std::uint64_t size;  ///< in whole pages
        StreamMemory memory; ///< is not `mirrored`, nor `vram` for the software peer
        bool marker = false;
        bool polled = false;
    };

    virtual Shared<Pin> share(const Peer& peer, const ShareRequest& request) = 0;
    /// Gives a slot of the software peer a copy in the GPU's memory, and returns that.
    virtual GpuMemory mirror(const Pin& slot);

    /// Is set once memory in the VRAM of an AMD GPU has been shared.
    std::optional<rocm::Caches> caches_;
};

std::shared_ptr<Runtime> open_hip(void* stream);
std::shared_ptr<Runtime> open_cuda(void* stream);
std::shared_ptr<Runtime> open_opencl(void* queue);

/// Returns `view`, which now also keeps `pin` from being released.
GpuMemory holding(GpuMemory view, const Pin& pin);

/// Pins a page that ROCm has allocated as a marker's.
Shared<Pin> pin_polled_page(const Peer& peer, const std::shared_ptr<void>& page);

} // namespace p2p::detail
