// SPDX-License-Identifier: MIT
// The name, cause and fix of each error code. tests/docs/check verifies that
// docs/troubleshooting.md has the same texts.
#include "base/reasons.hpp"

namespace p2p::detail {

namespace {

constexpr ReasonText texts[] = {
    {Reason::none, "none", "nothing went wrong", "nothing to do"},
    {Reason::bad_argument, "bad_argument", "an argument is not valid",
     "check the argument against the API reference or --help"},
    {Reason::bad_range, "bad_range", "the range is empty or extends beyond the buffer",
     "check the size and the offset"},
    {Reason::bad_handle, "bad_handle",
     "the handle does not refer to a pin of this open device file",
     "use a handle that has not been released"},
    {Reason::no_memory, "no_memory", "the system is out of memory",
     "free some memory, or request a smaller size"},
    {Reason::permission, "permission", "permission was denied",
     "join the group gpup2p; to enable or disable a card, run as root"},
    {Reason::interrupted, "interrupted", "a signal interrupted the call", "repeat the call"},
    {Reason::timed_out, "timed_out",
     "the marker did not reach the expected value before the timeout",
     "check that the card is running and writes to the marker's address"},
    {Reason::byte_limit, "byte_limit", "this user has pinned too much VRAM",
     "release some pins, or raise the gpup2p module's max_vram_mb parameter"},
    {Reason::host_limit, "host_limit", "this user has pinned too much host memory",
     "release some pins, or raise the gpup2p module's max_host_mb parameter"},
    {Reason::object_limit, "object_limit",
     "this user has too many pins or dependencies, or a marker has 64 eventfd notifications "
     "pending",
     "release some of them; for pins and dependencies, raise the gpup2p module's max_pins "
     "parameter"},
    {Reason::file_limit, "file_limit", "the process has too many open files",
     "close some files, or raise the limit with `ulimit -n`"},
    {Reason::no_device, "no_device", "there is no such PCI device",
     "find the card's address with `lspci -D`"},
    {Reason::peer_disabled, "peer_disabled", "the card is not enabled for gpup2p",
     "run `gpup2p enable ADDRESS` as root"},
    {Reason::peer_unsuitable, "peer_unsuitable",
     "the device is a bridge, or its IOMMU domain is not managed by the Linux DMA API",
     "select the card's own PCI function, which must have a Linux driver or no driver"},
    {Reason::peer_vfio, "peer_vfio",
     "the card is bound to vfio-pci, which manages its own DMA address space",
     "unbind the card from vfio-pci and enable it again"},
    {Reason::peer_busy, "peer_busy", "programs still hold pins for the card",
     "stop those programs (`gpup2p list` shows them), or add --force"},
    {Reason::peer_has_driver, "peer_has_driver",
     "the card has its own driver, which sets its DMA mask and stops its DMA",
     "omit --dma-bits and --keep-master"},
    {Reason::peer_stopped, "peer_stopped",
     "all of the card's DMA was stopped when a program left it running or lost a pin",
     "see `gpup2p list` for the cause; if it shows the card as stopped, halt its DMA engine and "
     "run `gpup2p restart`; then pin again"},
    {Reason::stub_failed, "stub_failed", "gpup2p's stub driver could not bind to the card",
     "see the kernel log"},
    {Reason::bad_window, "bad_window",
     "a window must consist of whole pages inside a memory BAR, and a card "
     "can have at most 8",
     "check the card's BARs with `lspci -v`"},
    {Reason::no_window, "no_window", "the address range is not inside a window of the card",
     "declare the range in the card's driver, or with `gpup2p enable --window`"},
    {Reason::lockdown, "lockdown",
     "the Linux kernel is locked down, so even root cannot declare a window",
     "declare the window in the card's signed driver"},
    {Reason::peer_is_gpu, "peer_is_gpu", "the card is the GPU that contains the buffer",
     "select the device that writes the frames as the card, and not the GPU"},
    {Reason::not_dmabuf, "not_dmabuf", "the file descriptor is not a dma-buf",
     "export the buffer first, for example with drmPrimeHandleToFD()"},
    {Reason::read_only, "read_only", "the dma-buf is read-only", "export it with DRM_RDWR"},
    {Reason::route_missing, "route_missing", "the route's kernel module is not loaded",
     "run `modprobe gpup2p_ttm` as root, or `modprobe gpup2p_amd_rdma` if you use amdgpu-dkms"},
    {Reason::needs_dmabuf, "needs_dmabuf", "the route needs a dma-buf",
     "use Linux 6.2 and ROCm 5.6 or later, which can export one, or use amdgpu-dkms with "
     "gpup2p_amd_rdma"},
    {Reason::needs_gpu_address, "needs_gpu_address", "the route needs a ROCm address",
     "allocate the buffer through ROCm"},
    {Reason::unknown_gpu_address, "unknown_gpu_address",
     "ROCm has no buffer at that address in this process",
     "pass a device pointer that belongs to this process, and a size that fits in its allocation"},
    {Reason::foreign_exporter, "foreign_exporter", "the buffer was not allocated by amdgpu or qxl",
     "use a Linux kernel with CONFIG_PCI_P2PDMA, so that the dmabuf route can pin it"},
    {Reason::out_of_tree_driver, "out_of_tree_driver",
     "the GPU driver is out of tree, so its TTM structures may differ from the Linux kernel's",
     "if you use amdgpu-dkms, run `modprobe gpup2p_amd_rdma` as root"},
    {Reason::buffer_kind, "buffer_kind",
     "the buffer is imported, compressed, encrypted, backed by user memory or internal to the GPU "
     "driver",
     "allocate an ordinary VRAM buffer on this GPU"},
    {Reason::pinned_elsewhere, "pinned_elsewhere",
     "a display or another device has pinned the buffer, or it is pinned outside the GPU's BAR",
     "use a buffer that no display or other device is using"},
    {Reason::no_p2pdma, "no_p2pdma", "this Linux kernel was built without CONFIG_PCI_P2PDMA",
     "use the ttm or amd_rdma route, or a kernel that has this option"},
    {Reason::peer2peer_cleared, "peer2peer_cleared",
     "the driver that exported the buffer found no peer-to-peer path to the card",
     "run `gpup2p doctor`, and put the card and the GPU under the same PCIe switch"},
    {Reason::map_refused, "map_refused",
     "the driver that exported the buffer did not map it for the card, usually because P2PDMA does "
     "not allow the PCIe path",
     "run `gpup2p doctor`, and put the card and the GPU under the same PCIe switch"},
    {Reason::may_move, "may_move",
     "pinning the dma-buf might make amdgpu move the buffer out of VRAM",
     "use Linux 7.1 or later, or another route"},
    {Reason::exporter_failed, "exporter_failed", "the GPU driver returned an error",
     "see the kernel log"},
    {Reason::bar_too_small, "bar_too_small", "the buffer is larger than the GPU's BAR",
     "enable Resizable BAR in firmware, or use a smaller buffer"},
    {Reason::vram_full, "vram_full", "there is no room in CPU-visible VRAM",
     "free some VRAM, or enable Resizable BAR in firmware"},
    {Reason::gpu_hung, "gpu_hung",
     "the GPU did not finish clearing or moving the buffer within 10 s",
     "check the kernel log for a GPU hang, and try again after the GPU has been reset"},
    {Reason::route_forbidden, "route_forbidden",
     "the administrator has restricted this route to one group",
     "join the group that is set in the gpup2p_amd_rdma module's `group` parameter"},
    {Reason::kernel_too_old, "kernel_too_old", "this route needs Linux 5.19 or later",
     "upgrade Linux, or install amdgpu-dkms and run `modprobe gpup2p_amd_rdma` as root"},
    {Reason::system_ram, "system_ram", "the GPU driver put the buffer in system RAM",
     "use a route that keeps the buffer in VRAM (`gpup2p doctor` lists them), or request "
     "host memory explicitly"},
    {Reason::wrong_bar, "wrong_bar", "the buffer is in a BAR that is not the GPU's VRAM aperture",
     "pin VRAM rather than doorbells or registers; if the VRAM BAR is small, enable Resizable BAR"},
    {Reason::outside_aperture, "outside_aperture", "part of the buffer is outside the GPU's BAR",
     "enable Resizable BAR in firmware, or allocate CPU-visible VRAM"},
    {Reason::dma_mask, "dma_mask", "the address is beyond the card's DMA mask",
     "if the card supports wider addresses, declare that (`gpup2p enable --dma-bits 64`); "
     "otherwise turn the IOMMU on"},
    {Reason::map_failed, "map_failed", "the buffer could not be mapped for the card",
     "release other pins, or widen the card's DMA mask"},
    {Reason::scattered, "scattered", "the buffer is not contiguous in bus address space",
     "accept a scatter list, let gpup2p allocate the buffer and keep it within half of the GPU's "
     "BAR, or turn the IOMMU on"},
    {Reason::peer_gone, "peer_gone", "the card was removed, unbound or disabled",
     "open the card again once it is available"},
    {Reason::gpu_gone, "gpu_gone", "the GPU was removed or unbound",
     "allocate and pin a new buffer once the GPU is available"},
    {Reason::revoked, "revoked", "the driver that exported the buffer took it back",
     "allocate and pin a new buffer"},
    {Reason::suspended, "suspended", "the system was suspended", "allocate and pin a new buffer"},
    {Reason::vram_lost, "vram_lost",
     "the contents of VRAM were lost, or the last 8 bytes of the marker's page were overwritten",
     "check the kernel log for a GPU reset, then allocate and pin a new buffer"},
    {Reason::released, "released", "the pin was released", "pin the buffer again"},
    {Reason::abandoned, "abandoned",
     "a program exited without releasing its pins, or had gpup2p stop the card",
     "pin the buffer again"},
    {Reason::module_missing, "module_missing", "the gpup2p kernel module is not loaded",
     "run `modprobe gpup2p` as root; if that fails, `gpup2p doctor` explains why"},
    {Reason::no_peer, "no_peer", "no peer is enabled",
     "enable your card as a peer by running `gpup2p enable ADDRESS` as root"},
    {Reason::ambiguous, "ambiguous", "more than one device matches",
     "select one by its PCI address"},
    {Reason::no_gpu, "no_gpu", "there is no such GPU",
     "run `gpup2p list` to see the available GPUs"},
    {Reason::allocation_failed, "allocation_failed", "the GPU driver could not allocate the buffer",
     "free some VRAM, or request a smaller size"},
    {Reason::unsupported, "unsupported", "the card or device does not support this operation",
     "see the limits in the manual"},
    {Reason::system_error, "system_error", "a system call failed",
     "check the process's resource limits and the kernel log"},
    {Reason::no_rocm, "no_rocm", "the ROCm runtime is not available", "install ROCm's HSA runtime"},
    {Reason::export_failed, "export_failed", "ROCm could not export the buffer",
     "allocate with Pin::vram and use rocm::device_pointer; alternatively use Linux 6.2 and ROCm "
     "5.6 or later, or amdgpu-dkms with gpup2p_amd_rdma"},
    {Reason::bad_marker, "bad_marker", "the marker counts more frames than the card had credit for",
     "check that the card honours the host's index, and counts from the ring's start value"},
    {Reason::not_pinned, "not_pinned", "this process has not pinned the address for this card",
     "use the address of a live pin that was made for the same card"},
    {Reason::runtime_failed, "runtime_failed", "a call to HIP, CUDA or OpenCL failed",
     "check the stream, the current device and the errors of earlier GPU work"},
};

} // namespace

ReasonText describe(Reason reason) {
    for (const ReasonText& text : texts) {
        if (text.reason == reason)
            return text;
    }
    return {reason, "unknown",
            "the kernel module returned an error code that this library does not know",
            "update libp2p"};
}

} // namespace p2p::detail

namespace p2p {

namespace {
constexpr std::string_view separator = ": ";
}

std::string_view to_string(Reason reason) { return detail::describe(reason).name; }

Error::Error(Reason reason, const std::string& cause, const std::string& cure)
    : std::runtime_error(cause + std::string(separator) +
                         (cure.empty() ? detail::describe(reason).cure : cure)),
      reason_(reason), cause_size_(cause.size()) {}

std::string_view Error::cause() const noexcept { return {what(), cause_size_}; }

std::string_view Error::cure() const noexcept { return what() + cause_size_ + separator.size(); }

} // namespace p2p
