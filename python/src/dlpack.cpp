// SPDX-License-Identifier: MIT
#include "binding.hpp"

namespace binding {

namespace {

// These are DLPack's ABI. Few distributions package its header, and Debian 12's predates 1.0.
enum DeviceType : int { kDLCPU = 1, kDLCUDA = 2, kDLROCM = 10 };

struct DLTensor {
    void* data;
    std::int32_t device_type;
    std::int32_t device_id;
    std::int32_t ndim;
    std::uint8_t code;
    std::uint8_t bits;
    std::uint16_t lanes;
    std::int64_t* shape;
    std::int64_t* strides;
    std::uint64_t byte_offset;
};

struct DLManagedTensor {
    static constexpr const char* name = "dltensor";
    DLTensor dl_tensor;
    void* manager_ctx;
    void (*deleter)(DLManagedTensor*);
};

struct DLManagedTensorVersioned {
    static constexpr const char* name = "dltensor_versioned";
    std::uint32_t major = 1;
    std::uint32_t minor = 0;
    void* manager_ctx;
    void (*deleter)(DLManagedTensorVersioned*);
    std::uint64_t flags = 0;
    DLTensor dl_tensor;
};

template <typename Managed>
struct Export {
    Managed managed = {};
    std::shared_ptr<Lease> lease;
    std::vector<std::int64_t> strides;
};

template <typename Managed>
py::capsule make_capsule(std::shared_ptr<Lease> lease) {
    Layout& layout = lease->common->layout;
    const auto [type, id] = dlpack_device(*lease->common);
    auto owner = std::make_unique<Export<Managed>>();
    owner->strides = layout.strides(1);
    Managed& managed = owner->managed;
    managed.dl_tensor = {.data = lease->frame.data,
                         .device_type = type,
                         .device_id = id,
                         .ndim = static_cast<std::int32_t>(layout.shape.size()),
                         .code = layout.type_code,
                         .bits = layout.bits,
                         .lanes = 1,
                         .shape = layout.shape.data(),
                         .strides = owner->strides.data(),
                         .byte_offset = 0};
    owner->lease = std::move(lease);
    managed.manager_ctx = owner.get();
    managed.deleter = [](Managed* self) {
        delete static_cast<Export<Managed>*>(self->manager_ctx);
    };

    // A consumer renames the capsule when it takes over the duty to call the deleter.
    PyObject* const capsule = PyCapsule_New(&managed, Managed::name, [](PyObject* self) {
        if (PyCapsule_IsValid(self, Managed::name) != 0) {
            auto* const unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::name));
            unused->deleter(unused);
        }
    });
    if (capsule == nullptr)
        throw py::error_already_set();
    static_cast<void>(owner.release());
    return py::reinterpret_steal<py::capsule>(capsule);
}

} // namespace

std::pair<int, int> dlpack_device(const Common& ring) {
    if (!ring.device)
        return {kDLCPU, 0};
    return {ring.device->api == p2p::GpuApi::hip ? kDLROCM : kDLCUDA, ring.device->index()};
}

void dlpack_order(Lease& lease, std::optional<std::intptr_t> stream) {
    constexpr std::intptr_t unordered = -1;
    std::intptr_t handle = stream.value_or(0);
    const std::optional<Device>& device = lease.common->device;
    if (handle == unordered || (!device && !stream))
        return;
    if (!device || handle < 0 || (device->api == p2p::GpuApi::hip && (handle == 1 || handle == 2)))
        throw py::value_error(std::to_string(handle) + " is not a stream of the frame's device");
    if (handle == 1) // CUDA's other name for its default stream
        handle = 0;
    lease.use_on(reinterpret_cast<void*>(handle));
}

py::capsule dlpack_capsule(std::shared_ptr<Lease> lease, bool versioned) {
    return versioned ? make_capsule<DLManagedTensorVersioned>(std::move(lease))
                     : make_capsule<DLManagedTensor>(std::move(lease));
}

} // namespace binding
