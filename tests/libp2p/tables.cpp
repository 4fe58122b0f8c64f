// SPDX-License-Identifier: MIT
// The table of GPU drivers, and the table of routes as the public API shows it.
#include "support/catch.hpp"

#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/pin.hpp>

#include <cstdlib>

using namespace p2p;
using namespace p2p::detail;

TEST_CASE("a GPU driver that is not in the table gets the cautious defaults") {
    const GpuDriver driver = gpu_driver(GENERATE("", "nouveau", "amdgpu2", "amd"));
    CHECK(std::string(driver.node_prefix()) == "card");
    CHECK_FALSE(driver.vram_bar);
    CHECK_FALSE(driver.clears_buffers);
    CHECK_FALSE(driver.supports_rocm);
    CHECK_FALSE(driver.supports_ttm);
    CHECK(driver.dmabuf == DmabufExport::unknown);
}

TEST_CASE("VRAM is behind the driver's fixed BAR, or else the first of the largest") {
    const std::vector<Aperture> bars = {{0, 0, 256_MiB}, {1, 0, 0}, {2, 0, 1_GiB}, {4, 0, 1_GiB}};
    const auto chosen = [&](const char* driver) {
        return find_vram_bar(bars, gpu_driver(driver).vram_bar, &Aperture::bar, &Aperture::size)
            ->bar;
    };
    CHECK(chosen("amdgpu") == 0);
    CHECK(chosen("qxl") == 0);
    CHECK(chosen("bochs-drm") == 2);
    CHECK(chosen("nouveau") == 2);
}

TEST_CASE("each route has its released name, and any other value is unknown") {
    CHECK(std::string(to_string(Route::automatic)) == "auto");
    CHECK(std::string(to_string(Route::amd_rdma)) == "amd_rdma");
    CHECK(std::string(to_string(Route::ttm)) == "ttm");
    CHECK(std::string(to_string(Route::dmabuf)) == "dmabuf");
    CHECK(std::string(to_string(Route{99})) == "unknown");
}

TEST_CASE("GPUP2P_ROUTE takes the name of each route, and an error lists them") {
    const auto error_with = [](const char* name) {
        std::string message;
        ::setenv("GPUP2P_ROUTE", name, 1);
        try {
            Pin::vram(Peer::open("software"), VramSource{}, 4096);
        } catch (const Error& error) {
            message = error.what();
        }
        ::unsetenv("GPUP2P_ROUTE");
        return message;
    };
    for (const char* name : {"auto", "amd_rdma", "ttm", "dmabuf"})
        CHECK_THAT(error_with(name), test::contains("the software peer"));
    CHECK(error_with("fast") == "GPUP2P_ROUTE is 'fast': use auto, ttm, dmabuf or amd_rdma");
}
