// SPDX-License-Identifier: MIT
// Hooks for the commands that use only images, so that they report a failed wait too.
#include "command.hpp"

using namespace ocl;

cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                          const size_t* origin, const size_t* size, size_t row_pitch,
                          size_t slice_pitch, void* host, cl_uint count, const cl_event* list,
                          cl_event* event) {
    return run_plain({__func__, CL_COMMAND_READ_IMAGE, queue, {count, list}, event, blocking},
                     next.clEnqueueReadImage, image, blocking, origin, size, row_pitch, slice_pitch,
                     host);
}

cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                           const size_t* origin, const size_t* size, size_t row_pitch,
                           size_t slice_pitch, const void* host, cl_uint count,
                           const cl_event* list, cl_event* event) {
    return run_plain({__func__, CL_COMMAND_WRITE_IMAGE, queue, {count, list}, event, blocking},
                     next.clEnqueueWriteImage, image, blocking, origin, size, row_pitch,
                     slice_pitch, host);
}

cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem from, cl_mem to, const size_t* from_origin,
                          const size_t* origin, const size_t* size, cl_uint count,
                          const cl_event* list, cl_event* event) {
    return run_plain({__func__, CL_COMMAND_COPY_IMAGE, queue, {count, list}, event},
                     next.clEnqueueCopyImage, from, to, from_origin, origin, size);
}

cl_int clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void* color,
                          const size_t* origin, const size_t* size, cl_uint count,
                          const cl_event* list, cl_event* event) {
    return run_plain({__func__, CL_COMMAND_FILL_IMAGE, queue, {count, list}, event},
                     next.clEnqueueFillImage, image, color, origin, size);
}

void* clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
                        const size_t* origin, const size_t* size, size_t* row_pitch,
                        size_t* slice_pitch, cl_uint count, const cl_event* list, cl_event* event,
                        cl_int* error) {
    return run_map({__func__, CL_COMMAND_MAP_IMAGE, queue, {count, list}, event, blocking}, error,
                   next.clEnqueueMapImage, image, flags, origin, size, row_pitch, slice_pitch);
}
