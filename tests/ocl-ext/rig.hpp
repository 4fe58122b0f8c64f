// SPDX-License-Identifier: MIT
// The usual setup of an OpenCL program. It uses the extension only through its public header.
#pragma once

#include "support/card.hpp"
#include "support/catch.hpp"

#include <CL/cl_amd_bus_addressable_memory.h>

#include <functional>
#include <mutex>

namespace test {

/// 64 KiB: the size of most buffers here.
inline constexpr std::size_t frame_words = 16384;
inline constexpr std::size_t frame_size = frame_words * 4;

/// Words that differ from each other and from those of any other seed.
Words pattern(std::uint32_t seed, std::size_t count = frame_words);
Words plus(Words words, std::uint32_t amount);

cl_int status_of(cl_event event);
/// Returns whether `event` completes or fails within 30 s.
bool finishes(cl_event event);
bool completes(cl_event event);
bool eventually(const std::function<bool()>& condition);

template <typename T, typename Function, typename Handle>
T info(Function function, Handle handle, cl_uint name) {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a handle
    REQUIRE(function(handle, name, sizeof(T), &value, nullptr) == CL_SUCCESS);
    return value;
}

/// Owns every OpenCL object that its member functions create.
class Rig {
public:
    /// Creates one context for the given devices of the first platform, or for all if none are
    /// given.
    explicit Rig(std::vector<cl_device_id> chosen = {});
    Rig(const Rig&) = delete;
    Rig& operator=(const Rig&) = delete;
    ~Rig();

    cl_command_queue new_queue(cl_device_id device = nullptr,
                               cl_command_queue_properties properties = 0);
    cl_mem buffer(cl_mem_flags flags, std::size_t size = frame_size, const void* host = nullptr);
    cl_mem bus_buffer(std::size_t size = frame_size) {
        return buffer(CL_MEM_BUS_ADDRESSABLE_AMD, size);
    }
    cl_mem external(cl_bus_address_amd addresses, std::size_t size = frame_size) {
        return buffer(CL_MEM_EXTERNAL_PHYSICAL_AMD | CL_MEM_WRITE_ONLY, size, &addresses);
    }
    cl_mem holding(const Words& words) {
        return buffer(CL_MEM_COPY_HOST_PTR, words.size() * 4, words.data());
    }
    /// Returns the error code with which creating this buffer fails.
    cl_int creation_error(cl_mem_flags flags, std::size_t size, const void* host = nullptr) const;
    /// Releases a buffer without waiting for the rig to be destroyed.
    void release(cl_mem mem);
    cl_event own(cl_event event);
    cl_event user_event();

    // These use `queue` unless given another.
    cl_bus_address_amd resident(cl_mem mem, cl_command_queue on = nullptr);
    cl_event wait(cl_mem mem, cl_uint value, cl_command_queue on = nullptr,
                  const std::vector<cl_event>& after = {});
    cl_event signal(cl_mem mem, cl_uint value, cl_command_queue on = nullptr, cl_ulong offset = 0);
    /// Enqueues a kernel that computes to[i] = from[i] + amount, and returns the enqueue's status.
    cl_int add(cl_mem to, cl_mem from, cl_uint amount, cl_command_queue on = nullptr,
               cl_event* event = nullptr);
    void write(cl_mem mem, const Words& words, cl_command_queue on = nullptr,
               std::size_t offset = 0);
    Words read(cl_mem mem, std::size_t count = frame_words, cl_command_queue on = nullptr);

    /// Returns the card's mappable BAR range as a surface, followed by a marker page.
    cl_bus_address_amd window() const;
    bool is_nvidia() const {
        return clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV") != nullptr;
    }
    /// Returns all messages that the context's callback has received.
    std::string messages();

    std::unique_ptr<Card> card = Card::open();
    cl_platform_id platform = nullptr;
    std::vector<cl_device_id> devices;
    cl_context context = nullptr;
    cl_command_queue queue = nullptr; ///< of the first device
    cl_command_queue other = nullptr; ///< of the last, which may be the same

    clEnqueueWaitSignalAMD_fn wait_signal = nullptr;
    clEnqueueWriteSignalAMD_fn write_signal = nullptr;
    clEnqueueMakeBuffersResidentAMD_fn make_resident = nullptr;

private:
    cl_kernel add_ = nullptr;
    std::vector<cl_command_queue> queues_;
    std::vector<cl_mem> buffers_;
    std::vector<cl_event> events_;
    std::mutex mutex_;
    std::string messages_;
};

/// For tests that something does not happen. It measures time in waits, and not in seconds.
class PacedRig : public Rig {
public:
    /// Has the card end a few waits in a queue of their own. An earlier command that nothing holds
    /// back has then had as long as those took, however slow the machine is.
    void overtake();
    /// Returns whether `event` is still pending after overtake().
    bool stays_pending(cl_event event);

private:
    // These are made first, because on some runtimes a new buffer waits for pending commands.
    cl_command_queue apart_ = new_queue();
    cl_mem mem_ = bus_buffer(4096);
    cl_ulong marker_ = resident(mem_, apart_).marker_bus_address;
    cl_uint count_ = 0;
};

} // namespace test

/// CHECK(a == b) would print every word of both.
#define CHECK_SAME(a, b) CHECK(((a) == (b)))
#define REQUIRE_OK(call) REQUIRE((call) == CL_SUCCESS)
