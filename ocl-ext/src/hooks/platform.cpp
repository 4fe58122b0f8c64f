// SPDX-License-Identifier: MIT
// Hooks that advertise the extension, return its functions, and record each context's error
// callback.
#include "command.hpp"
#include "log.hpp"

#include <algorithm>

using namespace ocl;

namespace {

constexpr std::string_view extension = "cl_amd_bus_addressable_memory";

/// Answers a query for the list of extensions, with this one added. The list is a string, or an
/// array of cl_name_version if `versioned` is set.
template <typename Function, typename Handle>
cl_int list_extensions(Function function, Handle handle, cl_uint name, bool versioned,
                       const Answer& answer) noexcept try {
    if (versioned) {
        auto list = query_all<cl_name_version>(function, handle, name);
        if (std::none_of(list.begin(), list.end(), [](auto& it) { return it.name == extension; }))
            extension.copy(list.emplace_back(cl_name_version{CL_MAKE_VERSION(1, 0, 0)}).name,
                           extension.size());
        return answer(list.data(), list.size() * sizeof(cl_name_version));
    }
    auto chars = query_all<char>(function, handle, name);
    chars.push_back('\0');
    std::string list = chars.data();
    if (list.find(extension) == std::string::npos)
        list.append(list.empty() || list.back() == ' ' ? "" : " ").append(extension);
    return answer(list.c_str(), list.size() + 1);
} catch (const Failure& failure) {
    return failure.code;
} catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
}

cl_context remember(cl_context context, Notify notify, void* data) {
    if (context)
        guard(context, "clCreateContext", 0, [&] { remember_callback(context, notify, data); });
    return context;
}

} // namespace

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void* to,
                         size_t* size_to) {
    if (name != CL_PLATFORM_EXTENSIONS && name != CL_PLATFORM_EXTENSIONS_WITH_VERSION)
        return next.clGetPlatformInfo(platform, name, room, to, size_to);
    return list_extensions(next.clGetPlatformInfo, platform, name, name != CL_PLATFORM_EXTENSIONS,
                           {room, to, size_to});
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void* to,
                       size_t* size_to) {
    if (name != CL_DEVICE_EXTENSIONS && name != CL_DEVICE_EXTENSIONS_WITH_VERSION)
        return next.clGetDeviceInfo(device, name, room, to, size_to);
    return list_extensions(next.clGetDeviceInfo, device, name, name != CL_DEVICE_EXTENSIONS,
                           {room, to, size_to});
}

void* clGetExtensionFunctionAddress(const char* name) {
    void* ours = find_extension_function(name);
    return ours ? ours : next.clGetExtensionFunctionAddress(name);
}

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char* name) {
    void* ours = find_extension_function(name);
    return ours ? ours : next.clGetExtensionFunctionAddressForPlatform(platform, name);
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices, Notify notify, void* data, cl_int* error) {
    return remember(next.clCreateContext(properties, count, devices, notify, data, error), notify,
                    data);
}

cl_context clCreateContextFromType(const cl_context_properties* properties, cl_device_type type,
                                   Notify notify, void* data, cl_int* error) {
    return remember(next.clCreateContextFromType(properties, type, notify, data, error), notify,
                    data);
}
