// SPDX-License-Identifier: MIT
// The lab guest, as a test sees and changes it.
#pragma once

#include <labcard.hpp>
#include <p2p/marker.hpp>

#include <linux/gpup2p.h>
#include <sys/ioctl.h>

#include <functional>

namespace test {

using namespace p2p::literals;
using namespace std::chrono_literals;
using Bytes = std::vector<std::byte>;

/// Throws if it is not set.
std::string env(const char* name);
std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& text);
/// Throws with errno's text unless `ok`.
void must(bool ok, const char* what);

/// Polls for up to 30 s.
bool eventually(const std::function<bool()>& condition);

Bytes random_bytes(std::size_t size, std::uint64_t seed);
Bytes filled(std::size_t size, int byte);
/// `base` with `part` laid over it.
Bytes overlay(Bytes base, std::size_t offset, std::span<const std::byte> part);
/// "same", or where they first differ.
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
/// A switch of the simulated amdgpu.
[[nodiscard]] inline Restore simulate(const std::string& name, const std::string& value) {
    return set_parameter("amdgpu", name, value);
}
/// IOMMU faults in this scope do not fail the run.
[[nodiscard]] Restore allow_faults();
/// Takes the device's driver away, and gives it back.
[[nodiscard]] Restore unbind(const std::string& device);
[[nodiscard]] Restore bind_to(const std::string& device, const std::string& driver);
std::string driver_of(const std::string& device);
bool is_bus_master(const std::string& device);

/// A forked process, which is killed if it is still there at the end.
class Child {
public:
    /// The exit status is what `body` returns, or 99 if it throws.
    explicit Child(const std::function<int()>& body);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child() { kill(); }

    /// In the child: tells the parent that it is ready, and sleeps until it is killed.
    static int park();
    /// Whether the child got to park().
    bool parked();
    int wait();
    void kill();

private:
    pid_t pid_;
};

/// A node, opened without libp2p.
class Node {
public:
    explicit Node(const std::string& name = env("LAB_CARD"));
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node() { close(); }

    /// Returns errno, or 0. Fills in the size unless the test has.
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

/// What most tests start from.
struct Rig {
    p2p::Peer peer = p2p::Peer::open(env("LAB_CARD"));
    p2p::Gpu gpu = p2p::Gpu::find(env("LAB_GPU"));
    lab::Card card;

    /// Has the card write `data` to `target`.
    void send(lab::Target target, std::span<const std::byte> data) const;
    /// Has the card read from `source`.
    [[nodiscard]] Bytes fetch(lab::Target source, std::size_t length) const;
};

bool on_simulator();
bool on_qxl();
/// The routes that must work for this guest's GPU.
std::vector<p2p::Route> routes();
/// Whether no pin, and no charge for one, is left anywhere.
bool nothing_is_pinned();

} // namespace test
