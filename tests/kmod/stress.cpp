// SPDX-License-Identifier: MIT
// Stress tests for the debug kernel, where KASAN, lockdep and DMA debugging detect most failures.
#include "buffer.hpp"
#include "edu.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <atomic>
#include <deque>
#include <iostream>
#include <map>
#include <random>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

using namespace p2p;
using namespace test;

namespace {

/// Runs `sequence` repeatedly, failing its first allocation, then its second, and so on. `prepare`
/// runs before each attempt, without fault injection. Returns the number of allocations.
int fail_each_allocation(
    const std::function<void()>& sequence, const std::function<void()>& prepare = [] {}) {
    for (const char* kind : {"failslab", "fail_page_alloc"}) {
        write_file(std::string("/sys/kernel/debug/") + kind + "/ignore-gfp-wait", "N");
        write_file(std::string("/sys/kernel/debug/") + kind + "/verbose", "0");
    }
    write_file("/sys/kernel/debug/fail_page_alloc/min-order", "0");
    FILE* control = std::fopen("/proc/thread-self/fail-nth", "r+");
    must(control != nullptr, "open fail-nth");
    const Restore closer([&] { std::fclose(control); });

    for (int nth = 1;; ++nth) {
        const std::string number = std::to_string(nth);
        std::string failure;
        prepare();
        must(::pwrite(fileno(control), number.data(), number.size(), 0) > 0, "arm fail-nth");
        try {
            sequence();
        } catch (const std::exception& error) {
            failure = error.what();
        }
        // Copies to and from user space can fail too, so the injected fault may hit these calls.
        char left = '0';
        const bool read = ::pread(fileno(control), &left, 1, 0) == 1;
        while (::pwrite(fileno(control), "0", 1, 0) != 1)
            must(errno == EFAULT, "disarm fail-nth");
        if (read && left != '0') {
            CHECK(failure == "");
            return nth - 1;
        }
    }
}

/// Issues random ioctls whose fields are usually valid and occasionally arbitrary.
class Monkey {
public:
    std::map<unsigned long, int> successes;

    Monkey() {
        for (int n = 0; n < 16; ++n)
            buffers_.emplace_back(256_KiB);
    }

    void step() {
        const std::uint64_t choice = below(1000);
        if (choice < 4)
            control(choice < 2);
        else if (choice < 200)
            pin_vram();
        else if (choice < 260)
            make(GPUP2P_IOC_ALLOC_HOST, gpup2p_alloc_host{.flags = word(4),
                                                          .caching = below(8) == 0 ? word(3) : 0,
                                                          .length = length()});
        else if (choice < 320)
            make(GPUP2P_IOC_OPEN_WINDOW,
                 gpup2p_open_window{
                     .caching = 2, .address = mostly(window_ + below(1_MiB)), .length = length()});
        else if (choice < 520)
            release();
        else if (choice < 700)
            issue(node_, GPUP2P_IOC_PIN_INFO,
                  gpup2p_pin_info{.flags = word(2),
                                  .handle = handle(),
                                  .segments = below(8) == 0 ? 8 : std::uintptr_t(segments_),
                                  .segment_count = std::uint32_t(below(5))});
        else if (choice < 900)
            issue(node_, GPUP2P_IOC_WAIT,
                  gpup2p_wait{.flags = word(2),
                              .handle = handle(),
                              .from = word(2),
                              .count = word(2),
                              .timeout_ns = below(20'000),
                              .eventfd = int(mostly(event_))});
        else if (choice < 920)
            issue(node_, GPUP2P_IOC_PEER_INFO, gpup2p_peer_info{});
        else if (choice < 930)
            issue(node_, GPUP2P_IOC_PEER_STATUS, gpup2p_peer_status{});
        else if (choice < 935)
            issue(node_, GPUP2P_IOC_RESTART, gpup2p_restart{});
        else if (choice < 945)
            stop();
        else if (choice < 975)
            issue(node_, GPUP2P_IOC_DEPEND, gpup2p_depend{.marker = handle(), .handle = handle()});
        else if (choice < 985)
            export_dmabuf();
        else if (choice < 990)
            issue(node_, GPUP2P_IOC_RECLAIM, gpup2p_reclaim{.flags = word(2)});
        else
            issue(node_, GPUP2P_IOC_WAKE, gpup2p_wake{});
    }

    int unexplained = 0;

private:
    std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
    std::uint64_t mostly(std::uint64_t value) {
        return below(12) == 0 ? random_() >> below(64) : value;
    }
    std::uint32_t word(std::uint32_t bound) { return std::uint32_t(mostly(below(bound))); }
    std::uint64_t length() { return mostly(below(2) == 0 ? 4_KiB : below(64_KiB)); }
    std::uint32_t handle() {
        return std::uint32_t(mostly(
            live_.empty() ? 1
                          : std::next(live_.begin(), std::ptrdiff_t(below(live_.size())))->first));
    }

    template <typename Argument>
    std::optional<Argument> issue(const Node& node, unsigned long command, Argument argument) {
        struct {
            Argument argument;
            char excess[32];
        } padded = {argument, {char(below(2))}};
        padded.argument.header.size =
            below(30) == 0 ? std::uint32_t(8 + below(sizeof padded - 7)) : 0;
        if (node.call(command, padded.argument) == 0) {
            ++successes[command];
            return padded.argument;
        }
        unexplained += padded.argument.header.reason == GPUP2P_REASON_NONE ? 1 : 0;
        return std::nullopt;
    }

    template <typename Argument>
    void make(unsigned long command, const Argument& argument, int buffer = -1) {
        if (const auto result = issue(node_, command, argument))
            live_[result->handle] = buffer;
    }

    void pin_vram() {
        // DMA debugging warns at the eighth mapping of one address.
        const int index = int(below(buffers_.size()));
        if (std::count_if(live_.begin(), live_.end(),
                          [&](auto pin) { return pin.second == index; }) > 2)
            return release();
        const VramSource source =
            buffers_[index].at(below(64) * 4_KiB + (below(4) == 0 ? below(4_KiB) : 0));
        make(GPUP2P_IOC_PIN_VRAM,
             gpup2p_pin_vram{.flags = word(32),
                             .route = word(4),
                             .dmabuf = int(mostly(source.dmabuf)),
                             .offset = mostly(source.offset),
                             .length = length(),
                             .gpu_address = below(2) == 0 ? mostly(source.gpu_address) : 0},
             index);
    }

    void release() {
        const gpup2p_release request = {.flags = below(8) == 0 ? word(16) : 0, .handle = handle()};
        if (issue(node_, GPUP2P_IOC_RELEASE, request))
            live_.erase(request.handle);
    }

    void stop() {
        const std::uint32_t handles[] = {handle(), handle(), handle()};
        issue(node_, GPUP2P_IOC_STOP,
              gpup2p_stop{.handles = mostly(std::uintptr_t(handles)), .count = word(4)});
    }

    void export_dmabuf() {
        const auto result = issue(node_, GPUP2P_IOC_EXPORT, gpup2p_export{.handle = handle()});
        if (result)
            ::close(result->dmabuf);
    }

    /// Enables or disables only the spare card, or a device that does not exist.
    void control(bool enable) {
        const gpup2p_pci_address device = {below(4) == 0 ? 7U : 0U, edu_.bus, 0, 0};
        if (enable)
            issue(control_, GPUP2P_IOC_ENABLE,
                  gpup2p_enable{.device = device,
                                .flags = word(2),
                                .dma_bits = word(65),
                                .window_count = word(2),
                                .windows = {{word(2), 0, length(), length()}}});
        else
            issue(control_, GPUP2P_IOC_DISABLE, gpup2p_disable{.device = device, .flags = word(2)});
    }

    std::mt19937_64 random_{20261225};
    Restore edu_enabled_ = enable_edu();
    PciAddress edu_ = PciAddress::parse(env("LAB_EDU")).value();
    std::uint64_t window_ = Peer::open().info().windows.at(0).address.value;
    std::deque<Buffer> buffers_;
    Node node_;
    Node control_{"control"};
    int event_ = ::eventfd(0, EFD_NONBLOCK);
    gpup2p_segment segments_[4] = {};
    std::map<std::uint32_t, int> live_; ///< maps each handle to its buffer's index
};

/// Pins, maps, waits and closes once, in a random way. Throws if the card or GPU is unbound.
void race_once(std::mt19937& random) {
    const Buffer buffer(64_KiB);
    Node node;
    gpup2p_pin_vram request = {.flags = GPUP2P_PIN_MARKER | GPUP2P_PIN_MAY_MOVE,
                               .route = std::uint32_t(random() % 4),
                               .dmabuf = buffer.at().dmabuf,
                               .length = 4_KiB,
                               .gpu_address = buffer.at().gpu_address};
    must(node.call(GPUP2P_IOC_PIN_VRAM, request) == 0, "pin");
    const auto pin = random() % 2 == 0 ? node.info(request.handle) : node.host(16_KiB);
    const auto mapping = node.map(pin);
    const Restore unmap([&] { ::munmap(mapping.data(), mapping.size()); });
    const auto touch = [&] {
        mapping[8] = std::byte{1};
        return 0;
    };

    touch();
    gpup2p_wait wait = {.handle = request.handle, .count = 1, .timeout_ns = random() % 5'000'000};
    node.call(GPUP2P_IOC_WAIT, wait);
    std::optional<Child> child;
    if (random() % 3 == 0)
        child.emplace(touch);
    if (random() % 2 == 0)
        node.release(pin.handle);
    node.close();
    touch();
}

} // namespace

TEST_CASE("each allocation of a good sequence can fail", "[stress]") {
    const Route route = GENERATE(from_range(routes()));
    const Restore fragmented = set_parameter("amdgpu", "max_block_kb", "16");
    const Buffer buffer(64_KiB, {.one_block = false});
    const Buffer page(4_KiB);
    const Segment window = Peer::open().info().windows.at(0);
    const int event = ::eventfd(0, 0);
    const Restore closer([&] { ::close(event); });

    const int count = fail_each_allocation([&] {
        const Node node;
        gpup2p_pin_vram pin = {.flags = GPUP2P_PIN_MAY_MOVE,
                               .route = std::uint32_t(route),
                               .dmabuf = buffer.at().dmabuf,
                               .length = 64_KiB,
                               .gpu_address = buffer.at().gpu_address};
        must(node.call(GPUP2P_IOC_PIN_VRAM, pin) == 0, "pin");
        gpup2p_alloc_host host = {.caching = GPUP2P_CACHING_WRITE_COMBINED, .length = 12_KiB};
        must(node.call(GPUP2P_IOC_ALLOC_HOST, host) == 0, "allocate");
        gpup2p_open_window view = {.caching = 1, .address = window.address.value, .length = 4_KiB};
        must(node.call(GPUP2P_IOC_OPEN_WINDOW, view) == 0, "open a window");
        gpup2p_wait watch = {.flags = GPUP2P_WAIT_EVENTFD,
                             .handle = node.pin(page.at(), 4_KiB, GPUP2P_PIN_MARKER).handle,
                             .count = 1,
                             .eventfd = event};
        must(node.call(GPUP2P_IOC_WAIT, watch) == 0, "watch");
        gpup2p_depend depend = {.marker = watch.handle, .handle = pin.handle};
        must(node.call(GPUP2P_IOC_DEPEND, depend) == 0, "depend");
        gpup2p_stop stop = {.handles = std::uintptr_t(&pin.handle), .count = 1};
        must(node.call(GPUP2P_IOC_STOP, stop) == 0, "stop");
        for (const std::uint32_t handle : {pin.handle, host.handle}) {
            const auto mapping = node.map(node.info(handle));
            mapping.front() = std::byte{1};
            node.release(handle);
            mapping.back() = std::byte{2};
            while (::munmap(mapping.data(), mapping.size()) != 0)
                must(errno == ENOMEM, "munmap");
        }
    });
    std::cout << "# " << to_string(route) << ": " << count << " allocations failed in turn\n";
    CHECK(count > 20);
    CHECK(nothing_is_pinned());
    CHECK(buffer.where().pin_count + page.where().pin_count == 0);
}

TEST_CASE("100,000 seeded random ioctls", "[stress]") {
    constexpr int calls = 100'000;
    // Kept pins count too toward the mappings of one address at which DMA debugging warns.
    const Restore few_kept = set_parameter("gpup2p", "keep_pins", "2");
    const Restore none_exempt = set_parameter("gpup2p", "keep_seconds", "0");
    {
        Monkey monkey;
        for (int n = 0; n < calls; ++n)
            monkey.step();
        int total = 0;
        for (const auto& [command, count] : monkey.successes)
            total += count;
        std::cout << "# " << total << " of " << calls << " succeeded\n";
        CHECK(total >= calls / 3);
        CHECK(monkey.successes.size() == 16);
        CHECK(monkey.unexplained == 0);
    }
    CHECK(nothing_is_pinned());
}

TEST_CASE("eight threads race pin, mmap, wait, fork and close against unbind", "[stress]") {
    std::atomic<int> lives = 0;
    std::atomic<int> cut_short = 0;
    {
        std::vector<std::jthread> threads;
        threads.reserve(8);
        for (unsigned seed = 0; seed < 8; ++seed) {
            threads.emplace_back([&, seed](const std::stop_token& stop) {
                for (std::mt19937 random(seed); !stop.stop_requested();) {
                    try {
                        race_once(random);
                        ++lives;
                    } catch (const std::exception&) {
                        ++cut_short;
                        std::this_thread::sleep_for(20ms);
                    }
                }
            });
        }
        for (int round = 0; round < 20; ++round) {
            REQUIRE(eventually([&, before = lives.load()] { return lives > before + 16; }));
            const Restore rebind = unbind(env(round % 2 == 0 ? "LAB_CARD" : "LAB_GPU"));
        }
    }
    std::cout << "# " << lives << " whole lives, " << cut_short << " cut short\n";
    CHECK(cut_short > 0);
    CHECK(nothing_is_pinned());
    CHECK(read_file("/sys/module/gpup2p_amd_rdma/refcnt") == "0\n");
}

TEST_CASE("each allocation in enabling a card can fail", "[stress]") {
    const std::string name = env("LAB_EDU");
    const Node control("control");
    const gpup2p_pci_address device = {0, PciAddress::parse(name).value().bus, 0, 0};
    // Bind the stub first. Binding runs the ACPI interpreter, which a failed allocation corrupts.
    const Restore stub = bind_to(name, "gpup2p");
    const int count = fail_each_allocation(
        [&] {
            gpup2p_enable enable = {.device = device};
            must(control.call(GPUP2P_IOC_ENABLE, enable) == 0, "enable");
        },
        [&] { const Restore rebind = unbind(name); });
    CHECK(count > 5);
    CHECK(Peer::open(name).info().kind == PeerKind::stub);
}
