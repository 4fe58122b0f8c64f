// SPDX-License-Identifier: MIT
#include "measure.hpp"

#include <p2p/copy.hpp>

#include <algorithm>
#include <thread>

namespace cli::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

double seconds(Clock::duration span) { return std::chrono::duration<double>(span).count(); }

double percentile(std::vector<double> samples, std::size_t percent) {
    std::sort(samples.begin(), samples.end());
    return samples.at(samples.size() * percent / 100);
}

double thread_cpu_seconds() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return seconds(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

// `scan` writes nothing if the buffer contains what `fill` wrote. The conditional write prevents
// the compiler from removing the reads.
constexpr const char* source = R"(
kernel void fill(global uint4* data, uint value) { data[get_global_id(0)] = value; }
kernel void scan(global uint4* data, uint value) {
    if (any(data[get_global_id(0)] != value))
        data[0] = ~value;
})";

std::vector<cl_device_id> find_devices() {
    const cl::Api& api = cl::loader();
    std::vector<cl_device_id> devices = cl::Device::list(api, CL_DEVICE_TYPE_GPU);
    if (devices.empty())
        devices = cl::Device::list(api, CL_DEVICE_TYPE_ALL);
    if (devices.empty())
        throw std::runtime_error("there is no OpenCL device: install ROCm");
    std::erase_if(devices, [&, first = cl::Device{api, devices[0]}.platform()](cl_device_id each) {
        return cl::Device{api, each}.platform() != first;
    });
    return devices;
}

} // namespace

double median_seconds(const std::function<void()>& action) {
    action();
    std::vector<double> samples;
    // Reading uncached memory can take seconds, so slow actions get fewer runs.
    for (const auto end = Clock::now() + 200ms; samples.size() < 3 || Clock::now() < end;) {
        const auto start = Clock::now();
        action();
        samples.push_back(seconds(Clock::now() - start));
    }
    return percentile(samples, 50);
}

WaitCost measure_wait(const p2p::Marker& marker, p2p::WaitPolicy policy) {
    constexpr std::size_t writes = 500;
    const std::uint64_t first = marker.count() + 1;
    std::vector<Clock::time_point> written(writes);
    const auto start = Clock::now();
    const std::jthread writer([&] {
        for (std::size_t i = 0; i < writes; ++i) {
            // Spin rather than sleep, so that the writes are as evenly spaced as a card's.
            while ((written[i] = Clock::now()) < start + (i + 1) * 1ms)
                std::this_thread::yield();
            marker.advance(first + i);
        }
    });

    std::vector<double> latencies;
    latencies.reserve(writes);
    const double cpu_before = thread_cpu_seconds();
    for (std::size_t i = 0; i < writes; ++i) {
        (void)marker.wait(first + i, p2p::forever, {policy});
        latencies.push_back(seconds(Clock::now() - written[i]) * 1e6);
    }
    const double share = (thread_cpu_seconds() - cpu_before) / seconds(Clock::now() - start);
    return {percentile(latencies, 50), percentile(latencies, 99), 100 * share};
}

Bandwidth measure_cpu(std::span<std::byte> mapping) {
    std::vector<std::byte> ram(mapping.size(), std::byte{1});
    const double gigabytes = static_cast<double>(mapping.size()) / 1e9;
    return {gigabytes / median_seconds([&] { p2p::copy_to_mapping(mapping, ram); }),
            gigabytes / median_seconds([&] { p2p::copy_from_mapping(ram, mapping); })};
}

Kernels::Kernels()
    : handle_(create_context(find_devices())), context_(cl::loader(), handle_.get()),
      program_(context_.build(source)) {
    for (cl_device_id device : context_.devices)
        names_.push_back(cl::Device{context_.api, device}.text(CL_DEVICE_NAME));
}

Bandwidth Kernels::measure(std::size_t index, const p2p::Pin& pin) const {
    const cl::Device device = {context_.api, context_.devices[index]};
    // A GPU reaches VRAM as an ordinary buffer, not through the CPU's mapping of its BAR.
    const bool native =
        pin.info().placement == p2p::Placement::vram && device.is(CL_DEVICE_TYPE_GPU);
    const std::span mapping = pin.map();
    std::vector<cl_uint> words(mapping.size() / sizeof(cl_uint));
    p2p::copy_to_mapping(mapping, std::as_bytes(std::span(words)));
    const auto buffer = native
                            ? context_.buffer(0, mapping.size())
                            : context_.buffer(CL_MEM_USE_HOST_PTR, mapping.size(), mapping.data());
    const auto queue = context_.queue(device.handle);

    constexpr cl_uint value = 0x600DF00D;
    const auto rate = [&](const char* name) {
        const auto kernel = context_.kernel(program_.get(), name);
        context_.set_arguments(kernel.get(), buffer.get(), value);
        const auto run = [&] {
            context_.launch(queue.get(), kernel.get(), mapping.size() / sizeof(cl_uint4), 0);
            cl::check(context_.api.clFinish(queue.get()), "run a kernel");
        };
        return static_cast<double>(mapping.size()) / 1e9 / median_seconds(run);
    };
    const Bandwidth bandwidth{rate("fill"), rate("scan")};
    p2p::copy_from_mapping(std::as_writable_bytes(std::span(words)), mapping);
    if (!native && std::any_of(words.begin(), words.end(), [](cl_uint w) { return w != value; }))
        throw std::runtime_error("this OpenCL device works on a copy, not on the memory itself");
    return bandwidth;
}

} // namespace cli::bench
