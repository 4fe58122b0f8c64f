// SPDX-License-Identifier: MIT
// Hooks for mapping and migration. The layer maps a bus-addressable buffer in place and never
// migrates it, because the runtime could overwrite the card's newer data with a stale copy.
#include "command.hpp"
#include "log.hpp"

#include <algorithm>

using namespace ocl;

namespace {

const Pinned& use(const Queue& queue, BusBuffer& buffer) {
    buffer.check_context(queue);
    return buffer.use_on(queue.device);
}

void check_map(const BufferSpec& spec, cl_map_flags flags, std::size_t offset, std::size_t size) {
    constexpr cl_map_flags plain = CL_MAP_READ | CL_MAP_WRITE;
    if ((flags & ~plain) != 0 && flags != CL_MAP_WRITE_INVALIDATE_REGION)
        throw Failure(CL_INVALID_VALUE, "the map flags are not valid");
    if (size == 0 || offset > spec.size || size > spec.size - offset)
        throw Failure(CL_INVALID_VALUE, "the range is empty or extends beyond the buffer");
    const bool reads = (flags & CL_MAP_READ) != 0;
    const bool writes = (flags & ~cl_map_flags{CL_MAP_READ}) != 0;
    if ((reads && spec.access & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) ||
        (writes && spec.access & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY)))
        throw Failure(CL_INVALID_OPERATION,
                      "the buffer's flags do not allow this kind of host access");
}

/// Runs a command that the layer implements itself.
template <typename Body>
cl_int run_own(Command& command, Body body) {
    const cl_int error = admit(command);
    return error != CL_SUCCESS ? error : guard(command.queue, command.call, body);
}

} // namespace

void* clEnqueueMapBuffer(cl_command_queue handle, cl_mem mem, cl_bool blocking, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint count, const cl_event* list,
                         cl_event* event, cl_int* error) {
    Command command = {__func__, CL_COMMAND_MAP_BUFFER, handle, {count, list}, event, blocking};
    if (!find_buffer(mem))
        return run_map(command, error, next.clEnqueueMapBuffer, mem, flags, offset, size);
    void* result = nullptr;
    const cl_int code = run_own(command, [&](const Queue& queue) {
        auto* buffer = find<BusBuffer>(mem);
        if (!buffer)
            throw Failure(CL_INVALID_OPERATION, "an external buffer cannot be mapped");
        check_map(buffer->spec, flags, offset, size);
        const p2p::Pin& surface = use(queue, *buffer).surface;
        surface.check();
        void* address = &surface.map()[offset];
        Event turn = queue.join(command.list);
        if (blocking != CL_FALSE) {
            wait_for(turn);
            surface.check();
        }
        finish_enqueue(command, nullptr, std::move(turn));
        buffer->add_mapping(address);
        result = address;
    });
    if (error)
        *error = code;
    return result;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue handle, cl_mem mem, void* address, cl_uint count,
                               const cl_event* list, cl_event* event) {
    Command command = {__func__, CL_COMMAND_UNMAP_MEM_OBJECT, handle, {count, list}, event};
    auto* buffer = find<BusBuffer>(mem);
    if (!buffer)
        return run_plain(command, next.clEnqueueUnmapMemObject, mem, address);
    return run_own(command, [&](const Queue& queue) {
        const p2p::Pin& surface = use(queue, *buffer).surface;
        // The CPU's writes reached the GPU over PCIe, so they need the same flush as a card's.
        device_fence();
        buffer->flush();
        Event done = buffer->acquire(queue, {count, list});
        if (!buffer->remove_mapping(address))
            throw Failure(CL_INVALID_VALUE, "the buffer is not mapped at that address");
        surface.check(); // the mapping of a revoked pin shows other memory
        finish_enqueue(command, nullptr, std::move(done));
    });
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue handle, cl_uint mem_count, const cl_mem* mems,
                                  cl_mem_migration_flags flags, cl_uint count, const cl_event* list,
                                  cl_event* event) {
    Command command = {__func__, CL_COMMAND_MIGRATE_MEM_OBJECTS, handle, {count, list}, event};
    if (!mems || std::none_of(mems, mems + mem_count, find_buffer))
        return run_plain(command, next.clEnqueueMigrateMemObjects, mem_count, mems, flags);
    return run_own(command, [&](const Queue& queue) {
        if (flags & ~cl_mem_migration_flags{CL_MIGRATE_MEM_OBJECT_HOST |
                                            CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED})
            throw Failure(CL_INVALID_VALUE, "the migration flags are not valid");
        std::vector<cl_mem> others;
        for (cl_mem mem : std::span(mems, mem_count)) {
            if (const Buffer* buffer = find_buffer(mem))
                buffer->check_context(queue);
            else
                others.push_back(mem);
        }
        Event done = others.empty()
                         ? queue.join({count, list})
                         : enqueue("migrate buffers", next.clEnqueueMigrateMemObjects, handle,
                                   cl_uint(others.size()), others.data(), flags, count, list);
        finish_enqueue(command, nullptr, std::move(done));
    });
}
