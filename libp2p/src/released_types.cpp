// SPDX-License-Identifier: MIT
// Released programs have the layout of these types compiled in, and the types carry no size, so
// they can never change. Extend the API with new types and functions: see docs/compatibility.md.
// This file catches a changed size at compile time; tests/abi catches any other change.
#include <p2p/mailbox.hpp>
#include <p2p/p2p.h>
#include <p2p/p2p.hpp>
#include <p2p/rocm.hpp>
#include <p2p/stream_device.h>

// The sizes are those of the ABI that gpup2p is released for: x86-64 with libstdc++.
#if defined(__x86_64__) && _GLIBCXX_USE_CXX11_ABI && !defined(_GLIBCXX_DEBUG)
namespace p2p {

static_assert(sizeof(p2p_segment) == 16);
static_assert(sizeof(p2p_pin_info) == 24);
static_assert(sizeof(p2p_ring_info) == 48);
static_assert(sizeof(p2p_frame) == 48);
static_assert(sizeof(p2p_mailbox) == 4096);
static_assert(sizeof(BusAddress) == 8);
static_assert(sizeof(Segment) == 16);
static_assert(sizeof(PciAddress) == 8);
static_assert(sizeof(Aperture) == 24);
static_assert(sizeof(Error) == 32);
static_assert(sizeof(VramSource) == 24);
static_assert(sizeof(GpuBuffer) == 48);
static_assert(sizeof(Gpu) == 96);
static_assert(sizeof(Window) == 24);
static_assert(sizeof(EnableOptions) == 32);
static_assert(sizeof(PeerInfo) == 104);
static_assert(sizeof(Peer) == 16);
static_assert(sizeof(PinInfo) == 104);
static_assert(sizeof(PinOptions) == 8);
static_assert(sizeof(Pin) == 16);
static_assert(sizeof(WaitOptions) == 16);
static_assert(sizeof(Marker) == 8);
static_assert(sizeof(MarkerGoal) == 24);
static_assert(sizeof(WaitResult) == 16);
static_assert(sizeof(RingOptions) == 56);
static_assert(sizeof(Slot) == 24);
static_assert(sizeof(Frame) == 40);
static_assert(sizeof(CaptureCounts) == 24);
static_assert(sizeof(FrameRing) == 16);
static_assert(sizeof(BlankFrame) == 32);
static_assert(sizeof(PlayoutRing) == 16);
static_assert(sizeof(Mailbox) == 8);
static_assert(sizeof(SoftwareCard) == 8);
static_assert(sizeof(rocm::Caches) == 8);
static_assert(sizeof(p2p_record) == 32);
static_assert(sizeof(p2p_stream) == 72);
static_assert(sizeof(GpuStream) == 16);
static_assert(sizeof(StreamOptions) == 64);
static_assert(sizeof(StreamFrame) == 40);

} // namespace p2p
#endif
