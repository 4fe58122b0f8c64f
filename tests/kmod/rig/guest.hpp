// SPDX-License-Identifier: MIT
// Helpers that inspect and configure the lab's guest.
#pragma once

#include "support/waiting.hpp"

#include <labcard.hpp>
#include <p2p/ring.hpp>

#include <linux/gpup2p.h>
#include <sys/ioctl.h>

#include <functional>

namespace test {

using namespace p2p::literals;
using namespace std::chrono_literals;
using Bytes = std::vector<std::byte>;

/// Returns an environment variable, and throws if it is not set.
std::string env(const char* name);
std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& text);
/// Throws with errno's text unless `ok`.
void must(bool ok, const char* what);

using test::eventually, test::thread_waits;

Bytes random_bytes(std::size_t size, std::uint64_t seed);
Bytes filled(std::size_t size, int byte);
/// Returns `base` with `part` copied into it at `offset`.
Bytes overlay(Bytes base, std::size_t offset, std::span<const std::byte> part);
/// Returns "same", or a description of the first difference.
std::string compare(std::span<const std::byte> a, std::span<const std::byte> b);

/// Runs `undo` at the end of the scope.
class Restore {
public:
    explicit Restore(std::function<void()> undo) : undo_(std::move(undo)) {}
    Restore(const Restore&) = delete;
    Restore& operator=(const Restore&) = delete;
    ~Restore() { undo_(); }

private:
    std::function<void()> undo_;
};

[[nodiscard]] Restore set_parameter(const std::string& module, const std::string& name,
                                    const std::string& value);
/// Sets a module parameter of the simulated amdgpu until the end of the scope.
[[nodiscard]] inline Restore simulate(const std::string& name, const std::string& value) {
    return set_parameter("amdgpu", name, value);
}
/// IOMMU faults in this scope do not fail the run.
[[nodiscard]] Restore allow_faults();
/// Unbinds the device's driver, and binds it again at the end of the scope.
[[nodiscard]] Restore unbind(const std::string& device);
[[nodiscard]] Restore bind_to(const std::string& device, const std::string& driver);
std::string driver_of(const std::string& device);
bool is_bus_master(const std::string& device);

/// A forked process. The destructor kills it if it is still running.
class Child {
public:
    /// The exit status is what `body` returns, or 99 if it throws.
    explicit Child(const std::function<int()>& body);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child() { kill(); }

    /// In the child: tells the parent that it is ready, and sleeps until it is killed.
    static int park();
    /// Waits for the child to call park(), and returns false if it exits instead.
    bool parked();
    int wait();
    [[nodiscard]] pid_t pid() const { return pid_; }
    void kill();

private:
    pid_t pid_;
};

/// A gpup2p device file, opened directly instead of through libp2p.
class Node {
public:
    explicit Node(const std::string& name = env("LAB_CARD"));
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node() { close(); }

    /// Returns errno, or 0 on success. Sets header.size unless the test has set it.
    template <typename Argument>
    int call(unsigned long command, Argument& argument) const {
        if (argument.header.size == 0)
            argument.header.size = sizeof argument;
        return ::ioctl(fd, command, &argument) == 0 ? 0 : errno;
    }

    [[nodiscard]] gpup2p_pin_info pin(p2p::VramSource source, std::uint64_t length,
                                      std::uint32_t flags = 0) const;
    [[nodiscard]] gpup2p_pin_info host(std::uint64_t length, std::uint32_t flags = 0) const;
    /// The first segment's bus address is left in `segments`.
    [[nodiscard]] gpup2p_pin_info info(std::uint32_t handle) const;
    [[nodiscard]] std::span<std::byte> map(const gpup2p_pin_info& pin) const;
    int release(std::uint32_t handle) const;
    void close();

    int fd;
};

/// The fixture of most tests: the lab's card and its GPU.
struct Rig {
    p2p::Peer peer = p2p::Peer::open(env("LAB_CARD"));
    p2p::Gpu gpu = p2p::Gpu::find(env("LAB_GPU"));
    lab::Card card;

    // These let libp2p allocate the VRAM. On Linux 5.10 that would need ROCm, so there the first
    // two pin a Buffer, and the ring is in system RAM.
    [[nodiscard]] p2p::Pin vram(std::uint64_t size) const;
    [[nodiscard]] p2p::Marker vram_marker(std::uint64_t start = 0) const;
    [[nodiscard]] p2p::FrameRing make_ring(const p2p::RingOptions& options) const;

    /// Makes the card write `data` to `target`.
    void send(lab::Target target, std::span<const std::byte> data) const;
    /// Makes the card read from `source`.
    [[nodiscard]] Bytes fetch(lab::Target source, std::size_t length) const;
};

/// Returns a stream to the ring's addresses that the card's driver does not check, as an FPGA's is.
lab::Stream raw_stream(const p2p::Ring& ring, std::uint64_t frame_size);

/// Reads what Linux logs after this object is created.
class KernelLog {
public:
    KernelLog();
    KernelLog(const KernelLog&) = delete;
    KernelLog& operator=(const KernelLog&) = delete;
    ~KernelLog();

    /// Returns the new lines that contain `text`.
    [[nodiscard]] std::vector<std::string> take(const std::string& text) const;

private:
    int fd_;
};

bool on_simulator();
bool on_qxl();
/// Returns false on Linux 5.10, where amd_rdma is the only route.
bool pins_dmabufs();
/// Returns how many pins use the guest's usual route.
int backend_users();
/// Returns the routes that must work with this guest's GPU.
std::vector<p2p::Route> routes();
/// Has the module free all the memory that it keeps for a card.
void free_kept(const std::string& card = env("LAB_CARD"));
/// Takes the system through a suspend that stops short of its devices.
void suspend_and_resume();
/// Returns whether every pin has been released and no longer counts against the user's limits. It
/// frees the kept memory.
bool nothing_is_pinned();

} // namespace test
