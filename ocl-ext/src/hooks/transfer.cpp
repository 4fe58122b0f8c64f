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
    return run_using({__func__, CL_COMMAND_READ_BUFFER, queue, {count, list}, event, blocking},
                     {{mem}}, next.clEnqueueReadBuffer, mem, may_block, offset, size, host);
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem mem, cl_bool blocking,
                               const size_t* origin, const size_t* host_origin, const size_t* size,
                               size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                               size_t host_slice_pitch, void* host, cl_uint count,
                               const cl_event* list, cl_event* event) {
    return run_using({__func__, CL_COMMAND_READ_BUFFER_RECT, queue, {count, list}, event, blocking},
                     {{mem}}, next.clEnqueueReadBufferRect, mem, may_block, origin, host_origin,
                     size, row_pitch, slice_pitch, host_row_pitch, host_slice_pitch, host);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, size_t offset,
                            size_t size, const void* host, cl_uint count, const cl_event* list,
                            cl_event* event) {
    const auto region = [&] { return Region{offset, size}; };
    return run_using({__func__, CL_COMMAND_WRITE_BUFFER, queue, {count, list}, event, blocking},
                     {written(mem, region)}, next.clEnqueueWriteBuffer, mem, may_block, offset,
                     size, host);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem mem, cl_bool blocking,
                                const size_t* origin, const size_t* host_origin, const size_t* size,
                                size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                                size_t host_slice_pitch, const void* host, cl_uint count,
                                const cl_event* list, cl_event* event) {
    const auto region = [&] { return rectangle(origin, size, row_pitch, slice_pitch); };
    return run_using(
        {__func__, CL_COMMAND_WRITE_BUFFER_RECT, queue, {count, list}, event, blocking},
        {written(mem, region)}, next.clEnqueueWriteBufferRect, mem, may_block, origin, host_origin,
        size, row_pitch, slice_pitch, host_row_pitch, host_slice_pitch, host);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t offset, size_t size, cl_uint count, const cl_event* list,
                           cl_event* event) {
    const auto region = [&] { return Region{offset, size}; };
    return run_using({__func__, CL_COMMAND_COPY_BUFFER, queue, {count, list}, event},
                     {{from}, written(to, region)}, next.clEnqueueCopyBuffer, from, to, from_offset,
                     offset, size);
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to,
                               const size_t* from_origin, const size_t* origin, const size_t* size,
                               size_t from_row_pitch, size_t from_slice_pitch, size_t row_pitch,
                               size_t slice_pitch, cl_uint count, const cl_event* list,
                               cl_event* event) {
    const auto region = [&] { return rectangle(origin, size, row_pitch, slice_pitch); };
    return run_using({__func__, CL_COMMAND_COPY_BUFFER_RECT, queue, {count, list}, event},
                     {{from}, written(to, region)}, next.clEnqueueCopyBufferRect, from, to,
                     from_origin, origin, size, from_row_pitch, from_slice_pitch, row_pitch,
                     slice_pitch);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem mem, const void* pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint count,
                           const cl_event* list, cl_event* event) {
    const auto region = [&] { return Region{offset, size}; };
    return run_using({__func__, CL_COMMAND_FILL_BUFFER, queue, {count, list}, event},
                     {written(mem, region)}, next.clEnqueueFillBuffer, mem, pattern, pattern_size,
                     offset, size);
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem to,
                                  const size_t* origin, const size_t* size, size_t offset,
                                  cl_uint count, const cl_event* list, cl_event* event) {
    const auto region = [&] {
        const auto pixel = query<size_t>(next.clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
        return Region{offset, pixel * size[0] * size[1] * size[2]};
    };
    return run_using({__func__, CL_COMMAND_COPY_IMAGE_TO_BUFFER, queue, {count, list}, event},
                     {written(to, region)}, next.clEnqueueCopyImageToBuffer, image, to, origin,
                     size, offset);
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem from, cl_mem image, size_t offset,
                                  const size_t* origin, const size_t* size, cl_uint count,
                                  const cl_event* list, cl_event* event) {
    return run_using({__func__, CL_COMMAND_COPY_BUFFER_TO_IMAGE, queue, {count, list}, event},
                     {{from}}, next.clEnqueueCopyBufferToImage, from, image, offset, origin, size);
}
