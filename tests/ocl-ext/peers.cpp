// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <CL/cl_gpup2p_peer.h>
#include <p2p/peer.hpp>
#include <p2p/software_card.hpp>

using namespace test;

namespace {

struct Peers : PacedRig {
    cl_mem create(const std::string& peer, cl_mem_flags flags, void* host = nullptr) {
        const auto function = reinterpret_cast<clCreateBufferForPeerGPUP2P_fn>(
            clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferForPeerGPUP2P"));
        REQUIRE(function);
        return function(context, peer.c_str(), flags, frame_size, host, &error);
    }

    cl_int error = CL_SUCCESS;
};

} // namespace

// In the lab, the default peer is the card, so these are two different peers.
TEST_CASE_METHOD(Peers, "one kernel queue takes frames from two peers") {
    const p2p::SoftwareCard second_card;
    cl_mem first = bus_buffer();
    cl_mem second = create("software", CL_MEM_BUS_ADDRESSABLE_AMD);
    REQUIRE_OK(error);
    const cl_bus_address_amd at = resident(first);
    cl_bus_address_amd second_at = resident(second);
    wait(first, 1);
    cl_event both = wait(second, 1);
    card->write(at.surface_bus_address, pattern(1));
    card->signal(at.marker_bus_address, 1);
    CHECK(stays_pending(both));
    const Words words = pattern(2);
    second_card.write({second_at.surface_bus_address}, std::as_bytes(std::span(words)));
    second_card.signal({second_at.marker_bus_address}, 1);
    CHECK_SAME(read(first), pattern(1));
    CHECK_SAME(read(second), words);

    // An address means something only to the peer that it was pinned for.
    if (!peer_is_software())
        CHECK(creation_error(CL_MEM_EXTERNAL_PHYSICAL_AMD, frame_size, &second_at) < 0);
    REQUIRE_OK(clReleaseMemObject(second));
}

TEST_CASE_METHOD(Peers, "a buffer for a named peer needs that peer, and one of the two flags") {
    CHECK(create("nonsense", CL_MEM_BUS_ADDRESSABLE_AMD) == nullptr);
    CHECK(error == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CHECK_THAT(messages(), contains("nonsense"));
    CHECK(create("software", CL_MEM_READ_WRITE) == nullptr);
    CHECK(error == CL_INVALID_VALUE);
}
