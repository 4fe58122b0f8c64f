// SPDX-License-Identifier: MIT
// Hooks that record which GPU kernels have a tracked buffer as an argument, and that intercept
// their launches. For any other kernel, each hook costs only a few tests and a jump.
#include "command.hpp"
#include "log.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_map>

using namespace ocl;

namespace {

/// A released kernel stays in this map until its handle is reused. So does a released buffer. That
/// is harmless, because the buffer's handle is looked up again at each launch, and OpenCL forbids
/// running a kernel with a released argument.
using Arguments = std::unordered_map<cl_kernel, std::map<cl_uint, cl_mem>>;

/// Whether any kernel has ever been listed.
std::atomic<bool> any_listed = false;
constinit HandleFilter listed;

void note_argument(cl_kernel kernel, cl_uint index, cl_mem mem) {
    const Buffer* buffer = mem ? find_buffer(mem) : nullptr;
    const Locked<Arguments> all;
    if (buffer && buffer->tracked()) {
        const auto [entry, is_new] = all->try_emplace(kernel);
        entry->second[index] = mem;
        if (is_new)
            listed.add(kernel);
        any_listed = true;
    } else if (const auto found = all->find(kernel); found != all->end()) {
        found->second.erase(index);
    }
}

/// Records a new kernel, which inherits the arguments of `original` unless that is null.
cl_kernel note_kernel(cl_kernel kernel, cl_kernel original = nullptr) {
    if (!kernel || !any_listed)
        return kernel;
    const Locked<Arguments> all;
    if (all->erase(kernel) != 0)
        listed.remove(kernel);
    if (const auto found = all->find(original); found != all->end()) {
        all->emplace(kernel, found->second);
        listed.add(kernel);
    }
    return kernel;
}

cl_mem buffer_in(size_t size, const void* value) {
    cl_mem mem = nullptr;
    if (value && size == sizeof(cl_mem))
        std::memcpy(static_cast<void*>(&mem), value, sizeof(cl_mem));
    return mem;
}

void add_use(std::vector<Use>& uses, cl_mem mem) {
    if (std::none_of(uses.begin(), uses.end(), [&](const Use& use) { return use.mem == mem; }))
        uses.push_back({mem, Use::Kind::write});
}

std::vector<Use> uses_of(cl_kernel kernel) {
    std::vector<Use> uses;
    const Locked<Arguments> all;
    if (const auto found = all->find(kernel); found != all->end()) {
        for (const auto& [index, mem] : found->second)
            add_use(uses, mem);
    }
    return uses;
}

// These two are not inlined, so that the hooks' fast paths need no stack frame.
[[gnu::noinline]] cl_int set_tracked(cl_kernel kernel, cl_uint index, size_t size,
                                     const void* value) noexcept {
    const cl_int result = next.clSetKernelArg(kernel, index, size, value);
    if (result != CL_SUCCESS)
        return result;
    cl_mem mem = buffer_in(size, value);
    return guard(cl_context{}, "clSetKernelArg", 0, [&] { note_argument(kernel, index, mem); });
}

[[gnu::noinline]] cl_int launch_tracked(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                        const size_t* offset, const size_t* global,
                                        const size_t* local, cl_uint count, const cl_event* list,
                                        cl_event* event) noexcept {
    const auto forward =
        forwarding(queue, next.clEnqueueNDRangeKernel, kernel, rank, offset, global, local);
    return run({"clEnqueueNDRangeKernel", CL_COMMAND_NDRANGE_KERNEL, queue, {count, list}, event},
               uses_of(kernel), std::cref(forward));
}

} // namespace

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* error) {
    return note_kernel(next.clCreateKernel(program, name, error));
}

cl_kernel clCloneKernel(cl_kernel original, cl_int* error) {
    return note_kernel(next.clCloneKernel(original, error), original);
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel* kernels,
                                cl_uint* count_to) {
    if (!any_listed || !kernels)
        return next.clCreateKernelsInProgram(program, room, kernels, count_to);
    cl_uint own_count = 0;
    cl_uint* count = count_to ? count_to : &own_count;
    const cl_int result = next.clCreateKernelsInProgram(program, room, kernels, count);
    for (cl_uint i = 0; result == CL_SUCCESS && i < *count; ++i)
        note_kernel(kernels[i]);
    return result;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    // If the kernel is listed, this argument may replace a tracked buffer.
    if (!listed.may_contain(kernel) &&
        (nothing_tracked() || !tracked_buffers.may_contain(buffer_in(size, value))))
        return next.clSetKernelArg(kernel, index, size, value);
    return set_tracked(kernel, index, size, value);
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void* value) {
    const cl_int result = next.clSetKernelArgSVMPointer(kernel, index, value);
    if (result == CL_SUCCESS && any_listed)
        note_argument(kernel, index, nullptr);
    return result;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint count, const cl_event* list, cl_event* event) {
    if (!listed.may_contain(kernel) && ((list == nullptr && event == nullptr) || all_settled()))
        return next.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, count, list,
                                           event);
    return launch_tracked(queue, kernel, rank, offset, global, local, count, list, event);
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event* list,
                     cl_event* event) {
    if (nothing_to_add())
        return next.clEnqueueTask(queue, kernel, count, list, event);
    return run({__func__, CL_COMMAND_TASK, queue, {count, list}, event}, uses_of(kernel),
               forwarding(queue, next.clEnqueueTask, kernel));
}

cl_int clEnqueueNativeKernel(cl_command_queue queue, void(CL_CALLBACK* function)(void*), void* args,
                             size_t size, cl_uint mem_count, const cl_mem* mems,
                             const void** places, cl_uint count, const cl_event* list,
                             cl_event* event) {
    std::vector<Use> uses;
    for (cl_uint i = 0; mems && !nothing_tracked() && i < mem_count; ++i)
        add_use(uses, mems[i]);
    return run({__func__, CL_COMMAND_NATIVE_KERNEL, queue, {count, list}, event}, uses,
               forwarding(queue, next.clEnqueueNativeKernel, function, args, size, mem_count, mems,
                          places));
}
