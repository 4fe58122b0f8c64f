// SPDX-License-Identifier: MIT
// Hooks for the commands that read, write, copy and fill buffers.
#include "command.hpp"

using namespace ocl;

namespace {

/// `region` must outlive the returned Use.
template <typename Function>
Use written(cl_mem mem, const Function& region) {
    return {mem, Use::Kind::write, std::cref(region)};
}

Region rectangle(const size_t* origin, const size_t* size, size_t row_pitch, size_t slice_pitch) {
    row_pitch = row_pitch != 0 ? row_pitch : size[0];
    slice_pitch = slice_pitch != 0 ? slice_pitch : row_pitch * size[1];
    const size_t offset = origin[2] * slice_pitch + origin[1] * row_pitch + origin[0];
    return {offset, size[0], size[1], row_pitch, size[2], slice_pitch};
}

} // namespace

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, size_t offset,
                           size_t size, void* host, cl_uint count, const cl_event* list,
                           cl_event* event) {
    return run_if_needed({__func__, CL_COMMAND_READ_BUFFER, queue, {count, list}, event, blocking},
                         {{mem}}, [&](cl_bool block, WaitList after, cl_event* done) {
                             return next.clEnqueueReadBuffer(queue, mem, block, offset, size, host,
                                                             after.count, after.events, done);
                         });
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem mem, cl_bool blocking,
                               const size_t* origin, const size_t* host_origin, const size_t* size,
                               size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                               size_t host_slice_pitch, void* host, cl_uint count,
                               const cl_event* list, cl_event* event) {
    return run_if_needed(
        {__func__, CL_COMMAND_READ_BUFFER_RECT, queue, {count, list}, event, blocking}, {{mem}},
        [&](cl_bool block, WaitList after, cl_event* done) {
            return next.clEnqueueReadBufferRect(
                queue, mem, block, origin, host_origin, size, row_pitch, slice_pitch,
                host_row_pitch, host_slice_pitch, host, after.count, after.events, done);
        });
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, size_t offset,
                            size_t size, const void* host, cl_uint count, const cl_event* list,
                            cl_event* event) {
    const auto region = [&] { return Region{offset, size}; };
    return run_if_needed({__func__, CL_COMMAND_WRITE_BUFFER, queue, {count, list}, event, blocking},
                         {written(mem, region)},
                         [&](cl_bool block, WaitList after, cl_event* done) {
                             return next.clEnqueueWriteBuffer(queue, mem, block, offset, size, host,
                                                              after.count, after.events, done);
                         });
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem mem, cl_bool blocking,
                                const size_t* origin, const size_t* host_origin, const size_t* size,
                                size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                                size_t host_slice_pitch, const void* host, cl_uint count,
                                const cl_event* list, cl_event* event) {
    const auto region = [&] { return rectangle(origin, size, row_pitch, slice_pitch); };
    return run_if_needed(
        {__func__, CL_COMMAND_WRITE_BUFFER_RECT, queue, {count, list}, event, blocking},
        {written(mem, region)}, [&](cl_bool block, WaitList after, cl_event* done) {
            return next.clEnqueueWriteBufferRect(
                queue, mem, block, origin, host_origin, size, row_pitch, slice_pitch,
                host_row_pitch, host_slice_pitch, host, after.count, after.events, done);
        });
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t offset, size_t size, cl_uint count, const cl_event* list,
                           cl_event* event) {
    const auto region = [&] { return Region{offset, size}; };
    return run_if_needed({__func__, CL_COMMAND_COPY_BUFFER, queue, {count, list}, event},
                         {{from}, written(to, region)},
                         [&](cl_bool /*block*/, WaitList after, cl_event* done) {
                             return next.clEnqueueCopyBuffer(queue, from, to, from_offset, offset,
                                                             size, after.count, after.events, done);
                         });
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to,
                               const size_t* from_origin, const size_t* origin, const size_t* size,
                               size_t from_row_pitch, size_t from_slice_pitch, size_t row_pitch,
                               size_t slice_pitch, cl_uint count, const cl_event* list,
                               cl_event* event) {
    const auto region = [&] { return rectangle(origin, size, row_pitch, slice_pitch); };
    return run_if_needed(
        {__func__, CL_COMMAND_COPY_BUFFER_RECT, queue, {count, list}, event},
        {{from}, written(to, region)}, [&](cl_bool /*block*/, WaitList after, cl_event* done) {
            return next.clEnqueueCopyBufferRect(queue, from, to, from_origin, origin, size,
                                                from_row_pitch, from_slice_pitch, row_pitch,
                                                slice_pitch, after.count, after.events, done);
        });
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem mem, const void* pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint count,
                           const cl_event* list, cl_event* event) {
    const auto region = [&] { return Region{offset, size}; };
    return run_if_needed(
        {__func__, CL_COMMAND_FILL_BUFFER, queue, {count, list}, event}, {written(mem, region)},
        [&](cl_bool /*block*/, WaitList after, cl_event* done) {
            return next.clEnqueueFillBuffer(queue, mem, pattern, pattern_size, offset, size,
                                            after.count, after.events, done);
        });
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem to,
                                  const size_t* origin, const size_t* size, size_t offset,
                                  cl_uint count, const cl_event* list, cl_event* event) {
    const auto region = [&] {
        const auto pixel = query<size_t>(next.clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
        return Region{offset, pixel * size[0] * size[1] * size[2]};
    };
    return run_if_needed(
        {__func__, CL_COMMAND_COPY_IMAGE_TO_BUFFER, queue, {count, list}, event},
        {written(to, region)}, [&](cl_bool /*block*/, WaitList after, cl_event* done) {
            return next.clEnqueueCopyImageToBuffer(queue, image, to, origin, size, offset,
                                                   after.count, after.events, done);
        });
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem from, cl_mem image, size_t offset,
                                  const size_t* origin, const size_t* size, cl_uint count,
                                  const cl_event* list, cl_event* event) {
    return run_if_needed({__func__, CL_COMMAND_COPY_BUFFER_TO_IMAGE, queue, {count, list}, event},
                         {{from}}, [&](cl_bool /*block*/, WaitList after, cl_event* done) {
                             return next.clEnqueueCopyBufferToImage(queue, from, image, offset,
                                                                    origin, size, after.count,
                                                                    after.events, done);
                         });
}
