// SPDX-License-Identifier: MIT
#include "guest.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>
#include <thread>
#include <utility>

namespace test {

namespace {

std::string device_path(const std::string& device) { return "/sys/bus/pci/devices/" + device; }

} // namespace

std::string env(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr)
        throw std::runtime_error(std::string(name) + " is not set: run this in the lab");
    return value;
}

void must(bool ok, const char* what) {
    if (!ok)
        throw std::system_error(errno, std::generic_category(), what);
}

std::string read_file(const std::string& path) {
    std::ifstream file(path);
    must(file.is_open(), path.c_str());
    std::ostringstream text;
    text << file.rdbuf();
    return text.str();
}

void write_file(const std::string& path, const std::string& text) {
    const int fd = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const Restore closer([&] { ::close(fd); });
    must(fd >= 0 && ::write(fd, text.data(), text.size()) >= 0, path.c_str());
}

Bytes random_bytes(std::size_t size, std::uint64_t seed) {
    Bytes bytes(size + 8);
    for (std::size_t at = 0; at < size; at += 8) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        const std::uint64_t word = seed ^ (seed >> 32U);
        std::memcpy(&bytes[at], &word, 8);
    }
    bytes.resize(size);
    return bytes;
}

Bytes filled(std::size_t size, int byte) {
    Bytes bytes(size, std::byte(byte));
    return bytes;
}

Bytes overlay(Bytes base, std::size_t offset, std::span<const std::byte> part) {
    std::copy(part.begin(), part.end(), base.begin() + std::ptrdiff_t(offset));
    return base;
}

std::string compare(std::span<const std::byte> a, std::span<const std::byte> b) {
    if (a.size() != b.size())
        return "sizes differ";
    if (std::memcmp(a.data(), b.data(), a.size()) == 0)
        return "same";
    const auto at = std::mismatch(a.begin(), a.end(), b.begin()).first;
    return "differ at byte " + std::to_string(at - a.begin());
}

Restore set_parameter(const std::string& module, const std::string& name,
                      const std::string& value) {
    const std::string path = "/sys/module/" + module + "/parameters/" + name;
    const std::string old = read_file(path);
    write_file(path, value);
    return Restore([=] { write_file(path, old); });
}

Restore allow_faults() {
    write_file("/dev/kmsg", "lab: allow faults\n");
    return Restore([] {
        // A CPU handles the interrupt that reports a fault before it runs a thread of ours. AMD's
        // handler wakes a real-time thread, perhaps on a CPU that we have left, so go round twice.
        std::jthread([] {
            const unsigned cpus = std::thread::hardware_concurrency();
            for (unsigned turn = 0; turn < 2 * cpus; ++turn) {
                cpu_set_t one = {};
                CPU_SET(turn % cpus, &one);
                must(::sched_setaffinity(0, sizeof one, &one) == 0, "move to a CPU");
            }
        }).join();
        write_file("/dev/kmsg", "lab: forbid faults\n");
    });
}

std::string driver_of(const std::string& device) {
    std::error_code none;
    return std::filesystem::read_symlink(device_path(device) + "/driver", none).filename();
}

Restore unbind(const std::string& device) {
    const std::string driver = "/sys/bus/pci/drivers/" + driver_of(device);
    write_file(driver + "/unbind", device);
    return Restore([=] { write_file(driver + "/bind", device); });
}

Restore bind_to(const std::string& device, const std::string& driver) {
    must(std::system(("modprobe " + driver).c_str()) == 0, "modprobe");
    write_file(device_path(device) + "/driver_override", driver);
    write_file("/sys/bus/pci/drivers/" + driver + "/bind", device);
    return Restore([=] {
        write_file(device_path(device) + "/driver_override", "\n");
        if (!driver_of(device).empty())
            write_file(device_path(device) + "/driver/unbind", device);
    });
}

bool is_bus_master(const std::string& device) {
    return (read_file(device_path(device) + "/config").at(4) & 4) != 0;
}

Child::Child(const std::function<int()>& body) : pid_(::fork()) {
    must(pid_ >= 0, "fork");
    if (pid_ != 0)
        return;
    try {
        ::_exit(body());
    } catch (const std::exception& error) {
        std::cerr << "child: " << error.what() << '\n';
        ::_exit(99);
    }
}

int Child::park() {
    ::raise(SIGSTOP);
    return 0;
}

bool Child::parked() {
    int status = 0;
    const bool stopped = ::waitpid(pid_, &status, WUNTRACED) == pid_ && WIFSTOPPED(status);
    pid_ = stopped ? pid_ : 0;
    return stopped;
}

int Child::wait() {
    int status = 0;
    ::waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Child::kill() {
    if (pid_ > 0 && ::kill(pid_, SIGKILL) == 0)
        wait();
}

Node::Node(const std::string& name)
    : fd(::open(("/dev/gpup2p/" + name).c_str(), O_RDWR | O_CLOEXEC)) {
    must(fd >= 0, "open the node");
}

gpup2p_pin_info Node::pin(p2p::VramSource source, std::uint64_t length, std::uint32_t flags) const {
    gpup2p_pin_vram request = {
        .flags = flags, .dmabuf = source.dmabuf, .offset = source.offset, .length = length};
    request.gpu_address = source.gpu_address;
    must(call(GPUP2P_IOC_PIN_VRAM, request) == 0, "pin");
    return info(request.handle);
}

gpup2p_pin_info Node::host(std::uint64_t length, std::uint32_t flags) const {
    gpup2p_alloc_host request = {.flags = flags, .length = length};
    must(call(GPUP2P_IOC_ALLOC_HOST, request) == 0, "allocate");
    return info(request.handle);
}

gpup2p_pin_info Node::info(std::uint32_t handle) const {
    gpup2p_segment first = {};
    gpup2p_pin_info request = {
        .handle = handle, .segments = reinterpret_cast<std::uintptr_t>(&first), .segment_count = 1};
    must(call(GPUP2P_IOC_PIN_INFO, request) == 0, "describe");
    request.segments = first.address;
    return request;
}

std::span<std::byte> Node::map(const gpup2p_pin_info& pin) const {
    void* pages =
        ::mmap(nullptr, pin.length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, off_t(pin.mmap_offset));
    must(pages != MAP_FAILED, "mmap");
    return {static_cast<std::byte*>(pages), pin.length};
}

int Node::release(std::uint32_t handle) const {
    gpup2p_release request = {.handle = handle};
    return call(GPUP2P_IOC_RELEASE, request);
}

void Node::close() {
    if (fd >= 0)
        ::close(std::exchange(fd, -1));
}

void Rig::send(lab::Target target, std::span<const std::byte> data) const {
    card.load(data);
    card.capture(target, data.size());
}

Bytes Rig::fetch(lab::Target source, std::size_t length) const {
    card.load(filled(length, 0));
    card.play(source, length);
    return card.read(length);
}

lab::Stream raw_stream(const p2p::Ring& ring, std::uint64_t frame_size) {
    lab::Stream stream = {.frame_size = frame_size,
                          .marker = lab::Target::raw(ring.marker_address()),
                          .disk_length = frame_size,
                          .interval = 1ms};
    for (const p2p::BusAddress slot : ring.slot_addresses())
        stream.slots.push_back(lab::Target::raw(slot));
    return stream;
}

KernelLog::KernelLog() : fd_(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    must(fd_ >= 0 && ::lseek(fd_, 0, SEEK_END) == 0, "open the kernel's log");
}

KernelLog::~KernelLog() { ::close(fd_); }

std::vector<std::string> KernelLog::take(const std::string& text) const {
    std::vector<std::string> lines;
    char record[8192];
    for (ssize_t size = 0; (size = ::read(fd_, record, sizeof record)) > 0;) {
        if (const std::string line(record, size); line.find(text) != std::string::npos)
            lines.push_back(line);
    }
    return lines;
}

bool on_simulator() { return env("LAB_GPU_KIND") == "sim"; }

bool on_qxl() { return env("LAB_GPU_KIND") == "qxl"; }

bool pins_dmabufs() { return env("LAB_KERNEL") != "5.10"; }

int backend_users() {
    const std::string module = env("LAB_BACKEND");
    return module.empty() ? 0 : std::stoi(read_file("/sys/module/" + module + "/refcnt"));
}

std::vector<p2p::Route> routes() {
    if (!pins_dmabufs())
        return {p2p::Route::amd_rdma};
    std::vector all = {p2p::Route::ttm};
    // The debug kernel has P2PDMA, but its amdgpu pins a dma-buf in RAM.
    if (!on_qxl() &&
        (env("LAB_KERNEL") == "newest" || (env("LAB_KERNEL") == "debug" && on_simulator())))
        all.push_back(p2p::Route::dmabuf);
    if (on_simulator())
        all.push_back(p2p::Route::amd_rdma);
    return all;
}

void free_kept(const std::string& card) {
    const Node node(card);
    for (gpup2p_reclaim request = {.freed = 1}; request.freed != 0;)
        must(node.call(GPUP2P_IOC_RECLAIM, request) == 0, "reclaim");
}

void suspend_and_resume() {
    const Restore at_once = set_parameter("suspend", "pm_test_delay", "0");
    const Restore for_real([] { write_file("/sys/power/pm_test", "none"); });
    write_file("/sys/power/pm_test", "freezer");
    write_file("/sys/power/state", "freeze");
}

bool nothing_is_pinned() {
    const auto peer = p2p::Peer::open(env("LAB_CARD"));
    const Restore one_pin = set_parameter("gpup2p", "max_pins", "1");
    return eventually([&] {
        try {
            (void)p2p::Pin::host(peer, 1);
        } catch (const p2p::Error&) {
            return false;
        }
        free_kept();
        return peer.pins().empty() && backend_users() == 0;
    });
}

} // namespace test
