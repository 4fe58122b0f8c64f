// SPDX-License-Identifier: MIT
// The functions of cl_amd_bus_addressable_memory, and the flush. They check their arguments in the
// same order as AMD's runtime, so that they return the same error codes.
#include "command.hpp"
#include "log.hpp"

#include <CL/cl_gpup2p_flush.h>
#include <CL/cl_gpup2p_mailbox.h>
#include <CL/cl_gpup2p_peer.h>

#include <algorithm>

namespace ocl {

namespace {

template <typename Kind>
Kind& require(const Queue& queue, cl_mem mem) {
    Kind* buffer = find<Kind>(mem);
    if (!buffer)
        throw Failure(CL_INVALID_MEM_OBJECT,
                      std::string("the buffer was not created with ") +
                          (std::is_same_v<Kind, BusBuffer> ? "CL_MEM_BUS_ADDRESSABLE_AMD"
                                                           : "CL_MEM_EXTERNAL_PHYSICAL_AMD"));
    buffer->check_context(queue);
    return *buffer;
}

cl_int wait_and_flush(const Command& command, cl_mem mem, std::optional<cl_uint> value) {
    return guard(command.queue, command.call, [&](const Queue& queue) {
        auto& buffer = require<BusBuffer>(queue, mem);
        buffer.use_on(queue.device);
        follow(queue.handle, command.list);
        Event gate = queue.join(command.list);
        Event tail = enqueue_wait(queue, gate, buffer, value, command.event != nullptr);
        finish_enqueue(command, std::move(gate), std::move(tail));
    });
}

cl_int CL_API_CALL wait_signal(cl_command_queue handle, cl_mem mem, cl_uint value, cl_uint count,
                               const cl_event* list, cl_event* event) {
    return wait_and_flush(
        {"clEnqueueWaitSignalAMD", CL_COMMAND_WAIT_SIGNAL_AMD, handle, {count, list}, event}, mem,
        value);
}

cl_int CL_API_CALL flush_buffer(cl_command_queue handle, cl_mem mem, cl_uint count,
                                const cl_event* list, cl_event* event) {
    return wait_and_flush(
        {"clEnqueueFlushBufferGPUP2P", CL_COMMAND_WAIT_SIGNAL_AMD, handle, {count, list}, event},
        mem, std::nullopt);
}

cl_int CL_API_CALL write_signal(cl_command_queue handle, cl_mem mem, cl_uint value, cl_ulong offset,
                                cl_uint count, const cl_event* list, cl_event* event) {
    const Command command = {
        "clEnqueueWriteSignalAMD", CL_COMMAND_WRITE_SIGNAL_AMD, handle, {count, list}, event};
    return guard(handle, command.call, [&](const Queue& queue) {
        const auto& buffer = require<ExternalBuffer>(queue, mem);
        buffer.check_signal_offset(offset);
        follow(handle, {count, list});
        Event gate = queue.join({count, list});
        Event tail = buffer.enqueue_signal(queue, gate, value, offset);
        finish_enqueue(command, std::move(gate), std::move(tail));
    });
}

cl_int CL_API_CALL make_resident(cl_command_queue handle, cl_uint mem_count, cl_mem* mems,
                                 cl_bool blocking, cl_bus_address_amd* addresses, cl_uint count,
                                 const cl_event* list, cl_event* event) {
    const Command command = {"clEnqueueMakeBuffersResidentAMD",
                             CL_COMMAND_MAKE_BUFFERS_RESIDENT_AMD,
                             handle,
                             {count, list},
                             event,
                             blocking};
    return guard(handle, command.call, [&](const Queue& queue) {
        if (!mems)
            throw Failure(CL_INVALID_MEM_OBJECT, "the list of buffers is null");
        if (!addresses || mem_count == 0)
            throw Failure(CL_INVALID_VALUE, "there is no buffer, or no room for its addresses");
        std::fill_n(addresses, mem_count, cl_bus_address_amd{});

        std::vector<BusBuffer*> buffers;
        for (cl_mem mem : std::span(mems, mem_count))
            buffers.push_back(&require<BusBuffer>(queue, mem));
        std::vector<cl_bus_address_amd> found;
        for (BusBuffer* buffer : buffers) {
            const Pinned& pinned = buffer->use_on(queue.device);
            pinned.surface.check();
            found.push_back({pinned.surface.address().value, pinned.marker.address().value});
        }
        follow(handle, {count, list});
        finish_enqueue(command, nullptr, queue.join(command.list));
        std::copy(found.begin(), found.end(), addresses);
    });
}

} // namespace

void* find_extension_function(const char* name) {
    const std::string_view wanted = name ? name : "";
#define OFFER(name, function)                                                                      \
    if (wanted == #name)                                                                           \
    return reinterpret_cast<void*>(name##_fn{function})
    OFFER(clEnqueueWaitSignalAMD, wait_signal);
    OFFER(clEnqueueWriteSignalAMD, write_signal);
    OFFER(clEnqueueMakeBuffersResidentAMD, make_resident);
    OFFER(clEnqueueFlushBufferGPUP2P, flush_buffer);
    OFFER(clCreateBufferForPeerGPUP2P, create_for_peer);
    OFFER(clCreateMailboxGPUP2P, create_mailbox);
    OFFER(clGetMailboxSourceGPUP2P, mailbox_source);
    return nullptr;
}

} // namespace ocl
