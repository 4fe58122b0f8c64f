// SPDX-License-Identifier: MIT
// Tests that a pin that is waiting for a hung GPU holds up nothing else.
#include "buffer.hpp"
#include "edu.hpp"
#include "support/catch.hpp"
#include "support/mi210.hpp"

#include <csignal>
#include <iostream>

using namespace p2p;
using namespace test;

TEST_CASE_METHOD(Rig, "a pin that waits for a fence blocks no other call, and a signal ends it",
                 "[amdgpu]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Mi210 model(env("LAB_GPU"));
    const Buffer evicted(4_MiB);
    evicted.write(filled(4_MiB, 1));
    evict_vram();
    const Buffer idle(4_KiB);
    idle.write(filled(4_KiB, 0));
    // This keeps libp2p's render node open. amdgpu would wait for the copy engine to close it.
    const auto earlier = Pin::vram(peer, idle.at(), 4_KiB);
    const Restore stub = bind_to(env("LAB_EDU"), "gpup2p");
    REQUIRE(std::system("gpup2p list >/dev/null") == 0);

    // Moving the buffer back to VRAM needs the copy engine, which stays stalled for ten minutes.
    model[mi210::stall_sdma] = 600'000;
    const Restore resume([&] { model[mi210::stall_sdma] = 0; });
    Child stuck([&] {
        struct sigaction action = {};
        action.sa_handler = [](int) {};
        ::sigaction(SIGUSR1, &action, nullptr);
        gpup2p_pin_vram request = {.flags = GPUP2P_PIN_MAY_MOVE,
                                   .route = std::uint32_t(route),
                                   .dmabuf = evicted.at().dmabuf,
                                   .length = 4_MiB};
        return Node().call(GPUP2P_IOC_PIN_VRAM, request);
    });
    const auto is_stuck = [path = "/proc/" + std::to_string(stuck.pid()) + "/stack"] {
        return read_file(path).find("dma_fence") != std::string::npos;
    };
    REQUIRE(eventually(is_stuck));

    // Each step must end while the pin is still waiting. The times are printed, and not tested.
    const auto timed = [&](const char* name, const std::function<void()>& step) {
        const auto start = std::chrono::steady_clock::now();
        step();
        std::cout << "# " << name << ": " << (std::chrono::steady_clock::now() - start) / 1ms
                  << " ms" << std::endl;
    };
    timed("unrelated unbind",
          [] { write_file("/sys/bus/pci/drivers/gpup2p/unbind", env("LAB_EDU")); });
    timed("list", [] { CHECK(std::system("gpup2p list >/dev/null") == 0); });
    timed("host pin", [&] { CHECK_NOTHROW(Pin::host(peer, 4_KiB)); });
    // This uses ttm. For dmabuf, libp2p would allocate a scratch buffer, which amdgpu holds up.
    timed("VRAM pin", [&] { CHECK_NOTHROW(Pin::vram(peer, idle.at(), 4_KiB)); });
    REQUIRE(eventually(is_stuck));

    // A wait that ignored signals would end with the error of its timeout.
    ::kill(stuck.pid(), SIGUSR1);
    timed("signal", [&] { CHECK(stuck.wait() == EINTR); });
}
