// SPDX-License-Identifier: MIT
// Tests doctor on Linux kernels, drivers and installations that the lab cannot boot.
// tests/cli/doctor/lab covers those that it can.
#include "board.hpp"

#include <p2p/internal/routes.hpp>

using test::contains;
using test::Judged;

namespace {

/// A correctly configured Debian 13 system with the in-tree amdgpu.
struct Live {
    Live() {
        system.release = "6.12.0";
        system.version = {6, 12};
        system.p2pdma = false;
        system.modules = {{"gpup2p", {true, true}}, {"gpup2p_ttm", {true, true}}};
        card.driver = "xdma";
        card.peer_node = "/dev/gpup2p/0000:03:00.0";
        card.dma_bits = 64;
        card.iommu = "identity";
        gpu.driver = "amdgpu";
    }

    /// Returns one character each for amd_rdma, ttm and dmabuf: y (pins), n (does not) or ?
    /// (unknown).
    [[nodiscard]] std::string routes() const {
        std::string answers;
        for (const Judged judged(machine); const auto& route : judged.pair.routes)
            answers += !route.pins ? '?' : *route.pins ? 'y' : 'n';
        return answers;
    }
    [[nodiscard]] std::string about(const char* topic) const {
        return Judged(machine).about[topic];
    }
    [[nodiscard]] std::string verdict() const { return Judged(machine).verdict; }

    inventory::Machine machine =
        doctor::read_dump(test::Board(test::Board::Layout::one_switch).dump());
    inventory::System& system = machine.system.emplace();
    inventory::Function& card = machine.functions.at(5);
    inventory::Function& gpu = machine.functions.at(6);
};

} // namespace

TEST_CASE_METHOD(Live, "doctor: dmabuf needs P2PDMA and an amdgpu that keeps VRAM") {
    CHECK(verdict() == "works");
    CHECK(routes() == "nyn");
    system.p2pdma = true;
    CHECK(routes() == "nyn");
    system.version = {6, 15};
    CHECK(routes() == "ny?");
    system.move_notify = false;
    CHECK(routes() == "nyn");
    system.version = {7, 1};
    CHECK(routes() == "nyy");
    machine.functions.at(3).acs_redirects = 4;
    CHECK(routes() == "nyn");
}

TEST_CASE_METHOD(Live, "doctor: amdgpu-dkms needs its module and ROCm, and never takes ttm") {
    system.modules["amdgpu"].out_of_tree = true;
    CHECK(verdict() == "will not work");
    system.modules["gpup2p_amd_rdma"].loaded = true;
    CHECK(routes() == "nnn");
    system.rocm = "6.4.3";
    CHECK(routes() == "nnn");
    system.kfd_usable = true;
    CHECK(routes() == "ynn");
}

TEST_CASE_METHOD(Live, "doctor: says why the module is absent") {
    system.modules.clear();
    CHECK(verdict() == "will not work");
    CHECK(Judged(machine).pair.hardware <= doctor::Level::advice);
    CHECK_THAT(about("module"), contains("linux-headers-6.12.0"));
    system.headers = true;
    CHECK_THAT(about("module"), contains("DKMS is not installed"));
    system.dkms = true;
    CHECK_THAT(about("module"), contains("does not have its source"));
    system.in_dkms = true;
    CHECK_THAT(about("module"), contains("dkms autoinstall"));
    system.modules["gpup2p"].installed = true;
    CHECK_THAT(about("module"), contains("sudo modprobe gpup2p"));
    system.needs_signature = true;
    CHECK_THAT(about("module"), contains("mokutil"));
}

TEST_CASE_METHOD(Live, "doctor: a narrow DMA mask needs an IOMMU, which makes a switch detour") {
    card.dma_bits = 38;
    CHECK(routes() == "nnn");
    card.iommu = "DMA-FQ";
    CHECK(routes() == "nyn");
    CHECK(verdict() == "cannot tell");
    system.cpu_forwards = true;
    CHECK(verdict() == "works but slowly");
}

TEST_CASE_METHOD(Live, "doctor: reports another socket, and a BAR smaller than VRAM") {
    card.numa_node = 0;
    gpu.numa_node = 1;
    gpu.vram = std::uint64_t{16} << 30U;
    system.numa_distance[{0, 1}] = 32;
    CHECK(verdict() == "works but slowly");
    CHECK_THAT(about("numa"), contains("distance 32"));
    CHECK_THAT(about("bar"), contains("256 MiB, for 16 GiB of VRAM"));
}

TEST_CASE_METHOD(Live, "doctor: a trial pin has the last word over the rules") {
    gpu.gpu_node = "/dev/dri/renderD128";
    const auto judge = [&](const doctor::Trial& trial) {
        return doctor::analyse(machine, "", "", trial).pairs.front();
    };
    const doctor::Pair failing = judge([](auto&, auto&, p2p::Route) -> p2p::Route {
        throw p2p::Error(p2p::Reason::allocation_failed, "amdgpu refused", "ask again");
    });
    CHECK(failing.verdict() == doctor::Level::fatal);
    CHECK(failing.findings.front().text == "A trial pin failed: amdgpu refused.");
    CHECK(failing.findings.front().cure == "Ask again.");
    CHECK(failing.routes.at(1).pins == false);

    system.modules["amdgpu"].out_of_tree = true;
    system.p2pdma = true;
    REQUIRE(verdict() == "cannot tell");
    const doctor::Pair passing = judge([](auto&, auto&, p2p::Route) { return p2p::Route::dmabuf; });
    CHECK(passing.verdict() <= doctor::Level::advice);
    CHECK(passing.routes.at(2).tried);
}

TEST_CASE_METHOD(Live, "doctor: memory encryption behind a translating IOMMU gets advice") {
    system.encrypts_memory = true;
    CHECK_THAT(about("iommu"), !contains("encryption"));
    card.iommu = "DMA";
    CHECK_THAT(about("iommu"), contains("Memory encryption is on"));
}

TEST_CASE_METHOD(Live, "doctor: lists the routes by ID, and chooses among them by priority") {
    system.p2pdma = true;
    system.version = {7, 1};
    std::string listed;
    for (const Judged judged(machine); const auto& each : judged.pair.routes)
        listed += std::string(to_string(each.route)) + " ";
    CHECK(listed == "amd_rdma ttm dmabuf ");
    REQUIRE(routes() == "nyy");
    CHECK_THAT(about("route"), contains("the ttm route"));

    // <p2p/pin_info.hpp> and the ioctl header both promise this order.
    std::string tried;
    for (const auto& each : p2p::detail::routes_by_priority)
        tried += std::string(each.name) + " ";
    CHECK(tried == "ttm dmabuf amd_rdma ");
}

TEST_CASE_METHOD(Live, "doctor: predicts the routes from the traits of the GPU's driver") {
    system.p2pdma = true;
    system.version = {6, 19};
    const auto routes_with = [&](const char* driver) {
        gpu.driver = driver;
        return routes();
    };
    CHECK(routes_with("qxl") == "nyn");
    CHECK(routes_with("bochs-drm") == "nnn");
    CHECK(routes_with("vfio-pci") == "nny");
    CHECK(routes_with("nouveau") == "nn?");
    CHECK(Judged(machine).pair.routes.at(1).why == "the GPU's driver is not amdgpu or qxl.");
    system.version = {6, 18};
    CHECK(routes_with("vfio-pci") == "nn?");
}

TEST_CASE("doctor: finds the VRAM BAR by the driver, or by the vendor if no driver is known") {
    const auto vram_bar = [](std::uint16_t vendor, const char* driver) {
        const inventory::Function gpu = {.vendor = vendor,
                                         .bars = {{.index = 0, .size = 1}, {.index = 2, .size = 2}},
                                         .driver = driver};
        return gpu.aperture()->index;
    };
    CHECK(vram_bar(0x1002, "") == 0);
    CHECK(vram_bar(0x1002, "vfio-pci") == 2);
    CHECK(vram_bar(0x1b36, "qxl") == 0);
    CHECK(vram_bar(0x1b36, "") == 2);
    CHECK(vram_bar(0x10de, "nouveau") == 2);
}

TEST_CASE_METHOD(Live, "before Linux 5.19, the advice is a newer kernel or amdgpu-dkms") {
    system.version = {5, 15};
    CHECK(routes() == "nyn"); // the module exists, so the kernel has the backport
    system.modules.erase("gpup2p_ttm");
    CHECK(routes() == "nnn");
    CHECK_THAT(Judged(machine).pair.routes.at(1).cure, contains("Upgrade Linux"));
}
