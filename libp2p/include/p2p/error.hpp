// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/export.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace p2p {

/// Why something was refused or lost. Values under 1000 are the kernel's; see docs/reasons.md.
enum class Reason : std::uint32_t {
    none = 0,
    bad_argument = 1,
    bad_range = 2,
    bad_handle = 3,
    no_memory = 4,
    permission = 5,
    interrupted = 6,
    timed_out = 7,
    byte_limit = 8,
    host_limit = 9,
    object_limit = 10,
    no_device = 20,
    peer_disabled = 21,
    peer_unsuitable = 22,
    peer_vfio = 23,
    peer_busy = 24,
    peer_has_driver = 25,
    peer_stopped = 26,
    stub_failed = 27,
    bad_window = 28,
    no_window = 29,
    lockdown = 30,
    not_dmabuf = 40,
    read_only = 41,
    route_missing = 42,
    needs_dmabuf = 43,
    needs_gpu_address = 44,
    unknown_gpu_address = 45,
    foreign_exporter = 46,
    out_of_tree_driver = 47,
    buffer_kind = 48,
    pinned_elsewhere = 49,
    no_p2pdma = 50,
    peer2peer_cleared = 51,
    map_refused = 52,
    may_move = 53,
    exporter_failed = 54,
    bar_too_small = 55,
    vram_full = 56,
    gpu_hung = 57,
    route_forbidden = 58,
    system_ram = 60,
    wrong_bar = 61,
    outside_aperture = 62,
    dma_mask = 63,
    map_failed = 64,
    scattered = 65,
    peer_gone = 80,
    gpu_gone = 81,
    revoked = 82,
    suspended = 83,
    vram_lost = 84,
    released = 85,
    abandoned = 86,

    module_missing = 1000,
    no_peer = 1001,
    ambiguous = 1002,
    no_gpu = 1003,
    allocation_failed = 1004,
    unsupported = 1005,
    system_error = 1006,
    no_rocm = 1007,
    export_failed = 1008,
};

/// The enumerator's name, such as "bar_too_small".
P2P_API std::string_view to_string(Reason reason);

/// The one exception that libp2p throws. what() is "CAUSE: CURE".
class P2P_API Error : public std::runtime_error {
public:
    /// An empty `cure` stands for the usual one for `reason`.
    Error(Reason reason, const std::string& cause, const std::string& cure = {});

    [[nodiscard]] Reason reason() const noexcept { return reason_; }
    [[nodiscard]] std::string_view cause() const noexcept;
    [[nodiscard]] std::string_view cure() const noexcept;

private:
    Reason reason_;
    std::size_t cause_size_;
};

} // namespace p2p
