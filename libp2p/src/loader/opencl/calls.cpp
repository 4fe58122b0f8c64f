// SPDX-License-Identifier: MIT
#include <p2p/internal/function.hpp>
#include <p2p/internal/lifetime.hpp>
#include <p2p/internal/opencl.hpp>

#include <array>
#include <map>

namespace p2p::detail::cl {

void* find_in_loader(const char* name) {
    static void* const library = load_library({"libOpenCL.so.1"});
    return library != nullptr ? ::dlsym(library, name) : nullptr;
}

const Api& loader() {
    static const Api table = [] {
        Api api = {};
#define BIND(name) api.name = reinterpret_cast<decltype(api.name)>(find_in_loader(#name));
        P2P_OPENCL_FUNCTIONS(BIND)
        return api;
    }();
    if (table.clEnqueueMarkerWithWaitList == nullptr)
        throw Error(Reason::runtime_failed, "there is no OpenCL loader",
                    "install ocl-icd-libopencl1");
    return table;
}

Failure::Failure(cl_int error, const std::string& why)
    : Error(error == CL_MEM_OBJECT_ALLOCATION_FAILURE ? Reason::allocation_failed
                                                      : Reason::runtime_failed,
            why),
      code(error) {}

void check(cl_int code, const char* action) {
    if (code != CL_SUCCESS)
        throw Failure(code, std::string("the OpenCL runtime could not ") + action + " (error " +
                                std::to_string(code) + ")");
}

std::vector<cl_device_id> Device::list(const Api& api, cl_device_type type) {
    std::vector<cl_platform_id> platforms(16);
    api.clGetPlatformIDs(cl_uint(platforms.size()), platforms.data(), nullptr);
    std::erase(platforms, nullptr);
    std::vector<cl_device_id> all;
    for (cl_platform_id platform : platforms) {
        std::vector<cl_device_id> found(64);
        api.clGetDeviceIDs(platform, type, cl_uint(found.size()), found.data(), nullptr);
        std::erase(found, nullptr);
        all.insert(all.end(), found.begin(), found.end());
    }
    return all;
}

std::string Device::text(cl_device_info name) const {
    return query_all<char>(api.clGetDeviceInfo, handle, name).data();
}

cl_platform_id Device::platform() const {
    return query<cl_platform_id>(api.clGetDeviceInfo, handle, CL_DEVICE_PLATFORM);
}

bool Device::is(cl_device_type type) const {
    return (query<cl_device_type>(api.clGetDeviceInfo, handle, CL_DEVICE_TYPE) & type) != 0;
}

bool Device::is_rocm() const {
    const auto name = query_all<char>(api.clGetPlatformInfo, platform(), CL_PLATFORM_NAME);
    return std::string_view(name.data()) == "AMD Accelerated Parallel Processing" &&
           is(CL_DEVICE_TYPE_GPU);
}

bool Device::hides_failures() const {
    constexpr cl_uint nvidia = 0x10DE;
    return query<cl_uint>(api.clGetDeviceInfo, handle, CL_DEVICE_VENDOR_ID) == nvidia;
}

bool Device::is_at(const PciAddress& gpu) const {
    std::array<std::uint8_t, 24> place = {}; // cl_device_topology_amd, which Khronos does not have
    return api.clGetDeviceInfo(handle, CL_DEVICE_TOPOLOGY_AMD, place.size(), place.data(),
                               nullptr) == CL_SUCCESS &&
           place[21] == gpu.bus && place[22] == gpu.device;
}

Context::Context(const Api& table, cl_context context, cl_device_id only)
    : api(table), handle(context),
      devices(only != nullptr
                  ? std::vector{only}
                  : query_all<cl_device_id>(api.clGetContextInfo, context, CL_CONTEXT_DEVICES)) {}

Context::Context(const Api& table, cl_command_queue queue)
    : Context(table, query<cl_context>(table.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT),
              query<cl_device_id>(table.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE)) {
    queue_ = queue;
}

Owned<cl_command_queue> Context::queue(cl_device_id device) const {
    if (queue_ == nullptr)
        return create("create a queue", api.clReleaseCommandQueue, api.clCreateCommandQueue, handle,
                      device, 0U);
    check(api.clRetainCommandQueue(queue_), "retain a queue");
    return {queue_, {api.clReleaseCommandQueue}};
}

Owned<cl_mem> Context::buffer(cl_mem_flags flags, std::size_t size, void* host) const {
    return create("create a buffer", api.clReleaseMemObject, api.clCreateBuffer, handle, flags,
                  size, host);
}

void Context::attach(cl_mem mem, std::shared_ptr<void> owner) const {
    auto kept = std::make_unique<std::shared_ptr<void>>(std::move(owner));
    const auto on_release = [](cl_mem /*mem*/, void* given) {
        delete static_cast<std::shared_ptr<void>*>(given);
    };
    check(api.clSetMemObjectDestructorCallback(mem, on_release, kept.get()),
          "set a buffer's destructor callback");
    static_cast<void>(kept.release());
}

void Context::on_completion(cl_event event, std::function<void(cl_int)> function) const {
    if (first().hides_failures()) {
        function = [&table = api, event, tell = std::move(function)](cl_int status) {
            tell(std::min(status, peek_status(table, event)));
        };
    }
    using Callback = decltype(function);
    auto once = std::make_unique<Callback>(std::move(function));
    const auto run = [](cl_event /*event*/, cl_int status, void* given) {
        (*std::unique_ptr<Callback>(static_cast<Callback*>(given)))(status);
    };
    check(api.clSetEventCallback(event, CL_COMPLETE, run, once.get()), "set an event callback");
    static_cast<void>(once.release());
}

void Context::read(cl_command_queue queue, cl_mem mem, void* to, std::size_t size) const {
    check(api.clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, size, to, 0, nullptr, nullptr),
          "read a buffer");
}

std::shared_ptr<_cl_program> Context::build(const std::string& source) const {
    // A program retains its context, so the handle cannot be reused while the program exists.
    using Key = std::tuple<cl_context, std::vector<cl_device_id>, std::string>;
    const Locked<std::map<Key, std::weak_ptr<_cl_program>>> programs;
    std::erase_if(*programs, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<_cl_program>& known = (*programs)[{handle, devices, source}];
    if (std::shared_ptr<_cl_program> program = known.lock())
        return program;

    const char* text = source.c_str();
    std::shared_ptr<_cl_program> program =
        create("create a program", api.clReleaseProgram, api.clCreateProgramWithSource, handle, 1U,
               &text, nullptr);
    if (api.clBuildProgram(program.get(), cl_uint(devices.size()), devices.data(), "", nullptr,
                           nullptr) != CL_SUCCESS) {
        std::vector<char> log(1U << 16U);
        api.clGetProgramBuildInfo(program.get(), devices.front(), CL_PROGRAM_BUILD_LOG,
                                  log.size() - 1, log.data(), nullptr);
        throw Error(Reason::unsupported,
                    std::string("OpenCL cannot compile gpup2p's kernels: ") + log.data());
    }
    known = program;
    return program;
}

Owned<cl_kernel> Context::kernel(cl_program program, const char* name) const {
    return create("create a kernel", api.clReleaseKernel, api.clCreateKernel, program, name);
}

void Context::launch(cl_command_queue queue, cl_kernel kernel, std::size_t items, std::size_t group,
                     WaitList after, cl_event* event) const {
    check(api.clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items,
                                     group != 0 ? &group : nullptr, after.count, after.events,
                                     event),
          "enqueue a kernel");
}

} // namespace p2p::detail::cl
