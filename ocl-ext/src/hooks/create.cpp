// SPDX-License-Identifier: MIT
// Hooks for the functions that create and query memory objects.
#include "command.hpp"
#include "log.hpp"

#include <algorithm>
#include <bit>

using namespace ocl;

namespace {

// These do not use the header's macros, because AMD's header defines the second as a negative int.
constexpr cl_mem_flags bus_flag = cl_mem_flags{1} << 30U;
constexpr cl_mem_flags external_flag = cl_mem_flags{1} << 31U;
constexpr cl_mem_flags sign_extension = ~cl_mem_flags{0} << 32U;
constexpr cl_mem_flags persistent_flag = cl_mem_flags{1} << 6U; // CL_MEM_USE_PERSISTENT_MEM_AMD

bool is_ours(cl_mem_flags flags) { return (flags & (bus_flag | external_flag)) != 0; }

/// Validates the flags, and returns those that are passed on to the runtime.
cl_mem_flags access_flags(cl_mem_flags flags) {
    const bool external = (flags & external_flag) != 0;
    if (external && (flags & sign_extension) == sign_extension)
        flags &= ~sign_extension;

    constexpr cl_mem_flags device = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
    constexpr cl_mem_flags host =
        CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
    if (std::popcount(flags & device) > 1 || std::popcount(flags & host) > 1)
        throw Failure(CL_INVALID_VALUE, "the access flags contradict each other");
    if (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | persistent_flag))
        throw Failure(CL_INVALID_VALUE,
                      "a bus-addressable or external buffer cannot be placed in host memory");
    if (external &&
        flags & (bus_flag | CL_MEM_COPY_HOST_PTR | CL_MEM_READ_WRITE | CL_MEM_READ_ONLY))
        throw Failure(CL_INVALID_VALUE, "an external buffer can only be written");
    return flags & ~(bus_flag | external_flag | CL_MEM_COPY_HOST_PTR);
}

void check_size(const std::vector<cl_device_id>& devices, std::size_t size) {
    cl_ulong limit = 0;
    for (cl_device_id device : devices)
        limit = std::max(
            limit, query<cl_ulong>(next.clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
    if (size == 0 || size > limit)
        throw Failure(CL_INVALID_BUFFER_SIZE, "the size is " + p2p::format_size(size) +
                                                  ", and must be from 1 byte to " +
                                                  p2p::format_size(limit));
}

cl_mem create_ours(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                   std::size_t size, void* host, const char* peer) {
    if (!context)
        throw Failure(CL_INVALID_CONTEXT, "the context is null");
    if (!is_ours(flags))
        throw Failure(CL_INVALID_VALUE, "only a bus-addressable or external buffer has a card");
    const auto devices = context_of(context).devices;
    if (properties && *properties != 0)
        throw Failure(CL_INVALID_PROPERTY,
                      "a bus-addressable or external buffer takes no properties");
    const BufferSpec spec = {context, flags, access_flags(flags), size, properties != nullptr,
                             peer};
    check_size(devices, size);
    if ((host != nullptr) != ((flags & (CL_MEM_COPY_HOST_PTR | external_flag)) != 0))
        throw Failure(CL_INVALID_HOST_PTR, "host_ptr and the flags disagree");

    const auto* addresses =
        static_cast<const cl_bus_address_amd*>(flags & external_flag ? host : nullptr);
    if (!addresses)
        return BusBuffer::create(spec, host);
    for (const cl_ulong address : {addresses->surface_bus_address, addresses->marker_bus_address}) {
        if (address == 0 || address % page_size != 0)
            throw Failure(CL_INVALID_HOST_PTR,
                          to_string(p2p::BusAddress{address}) + " is null or not page-aligned");
    }
    return ExternalBuffer::create(spec, *addresses);
}

cl_mem create_guarded(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                      std::size_t size, void* host, cl_int* error, const char* peer = nullptr) {
    return guard(context, "clCreateBuffer", CL_MEM_OBJECT_ALLOCATION_FAILURE, error,
                 [&] { return create_ours(context, properties, flags, size, host, peer); });
}

cl_mem reject(const Buffer& buffer, cl_int code, const char* why, cl_int* error) {
    return guard(buffer.spec.context, "cannot create a view", code, error,
                 [&]() -> cl_mem { throw Failure(code, why); });
}

/// The layer does not intercept commands on images, so an image must not be created from a tracked
/// buffer. Returns the image's buffer if it is such a buffer, and otherwise null.
const Buffer* tracked_base(const cl_image_desc* description) {
    const Buffer* buffer = description ? find_buffer(description->buffer) : nullptr;
    return buffer && buffer->tracked() ? buffer : nullptr;
}

constexpr const char* no_image = "on this runtime, copy between the buffer and an image instead";

} // namespace

cl_mem CL_API_CALL ocl::create_for_peer(cl_context context, const char* peer, cl_mem_flags flags,
                                        size_t size, void* host, cl_int* error) {
    return create_guarded(context, nullptr, flags, size, host, error, peer);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* error) {
    if (!is_ours(flags))
        return next.clCreateBuffer(context, flags, size, host, error);
    return create_guarded(context, nullptr, flags, size, host, error);
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties* properties,
                                    cl_mem_flags flags, size_t size, void* host, cl_int* error) {
    if (!is_ours(flags))
        return next.clCreateBufferWithProperties(context, properties, flags, size, host, error);
    return create_guarded(context, properties, flags, size, host, error);
}

cl_mem clCreateSubBuffer(cl_mem mem, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* info, cl_int* error) {
    if (const Buffer* buffer = find_buffer(mem))
        return reject(*buffer, CL_INVALID_VALUE,
                      "a bus-addressable or external buffer cannot have sub-buffers", error);
    return next.clCreateSubBuffer(mem, flags, type, info, error);
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                     const cl_image_desc* description, void* host, cl_int* error) {
    if (const Buffer* buffer = tracked_base(description))
        return reject(*buffer, CL_INVALID_IMAGE_DESCRIPTOR, no_image, error);
    return next.clCreateImage(context, flags, format, description, host, error);
}

cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties* properties,
                                   cl_mem_flags flags, const cl_image_format* format,
                                   const cl_image_desc* description, void* host, cl_int* error) {
    if (const Buffer* buffer = tracked_base(description))
        return reject(*buffer, CL_INVALID_IMAGE_DESCRIPTOR, no_image, error);
    return next.clCreateImageWithProperties(context, properties, flags, format, description, host,
                                            error);
}

cl_int clGetMemObjectInfo(cl_mem mem, cl_mem_info name, size_t room, void* to, size_t* size_to) {
    Buffer* buffer = find_buffer(mem);
    const Answer answer = {room, to, size_to};
    switch (buffer ? name : 0) {
    case CL_MEM_FLAGS:
        return answer(buffer->spec.flags);
    case CL_MEM_HOST_PTR:
    case CL_MEM_ASSOCIATED_MEMOBJECT:
        return answer(static_cast<void*>(nullptr));
    case CL_MEM_MAP_COUNT: {
        auto* bus = dynamic_cast<BusBuffer*>(buffer);
        return answer(cl_uint(bus ? bus->mapping_count() : 0));
    }
    case CL_MEM_PROPERTIES: {
        const cl_mem_properties end = 0;
        return answer(&end, buffer->spec.has_properties ? sizeof end : 0);
    }
    default:
        return next.clGetMemObjectInfo(mem, name, room, to, size_to);
    }
}
