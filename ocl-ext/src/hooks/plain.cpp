// SPDX-License-Identifier: MIT
// Hooks for the commands on images and shared virtual memory, so that they report a failed wait
// too.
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

cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void* to, const void* from,
                          size_t size, cl_uint count, const cl_event* list, cl_event* event) {
    return run_plain({__func__, CL_COMMAND_SVM_MEMCPY, queue, {count, list}, event, blocking},
                     next.clEnqueueSVMMemcpy, blocking, to, from, size);
}

cl_int clEnqueueSVMMemFill(cl_command_queue queue, void* to, const void* pattern,
                           size_t pattern_size, size_t size, cl_uint count, const cl_event* list,
                           cl_event* event) {
    return run_plain({__func__, CL_COMMAND_SVM_MEMFILL, queue, {count, list}, event},
                     next.clEnqueueSVMMemFill, to, pattern, pattern_size, size);
}

cl_int clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void* address,
                       size_t size, cl_uint count, const cl_event* list, cl_event* event) {
    cl_int mapped = CL_INVALID_VALUE;
    const cl_int result =
        run_if_needed({__func__, CL_COMMAND_SVM_MAP, queue, {count, list}, event, blocking}, {},
                      [&](cl_bool block, WaitList after, cl_event* done) {
                          return mapped = next.clEnqueueSVMMap(queue, block, flags, address, size,
                                                               after.count, after.events, done);
                      });
    if (result != CL_SUCCESS && mapped == CL_SUCCESS)
        next.clEnqueueSVMUnmap(queue, address, 0, nullptr, nullptr);
    return result;
}

cl_int clEnqueueSVMUnmap(cl_command_queue queue, void* address, cl_uint count, const cl_event* list,
                         cl_event* event) {
    return run_plain({__func__, CL_COMMAND_SVM_UNMAP, queue, {count, list}, event},
                     next.clEnqueueSVMUnmap, address);
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint range_count, const void** addresses,
                              const size_t* sizes, cl_mem_migration_flags flags, cl_uint count,
                              const cl_event* list, cl_event* event) {
    return run_plain({__func__, CL_COMMAND_SVM_MIGRATE_MEM, queue, {count, list}, event},
                     next.clEnqueueSVMMigrateMem, range_count, addresses, sizes, flags);
}

cl_int clEnqueueSVMFree(cl_command_queue queue, cl_uint address_count, void** addresses,
                        void(CL_CALLBACK* function)(cl_command_queue, cl_uint, void**, void*),
                        void* data, cl_uint count, const cl_event* list, cl_event* event) {
    return run_plain({__func__, CL_COMMAND_SVM_FREE, queue, {count, list}, event},
                     next.clEnqueueSVMFree, address_count, addresses, function, data);
}
