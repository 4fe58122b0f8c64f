// SPDX-License-Identifier: MIT
#include "frame.hpp"

namespace binding {

namespace {

// These are DLPack's ABI. Few distributions package its header, and Debian 12's predates 1.0.
enum DeviceType : int { kDLCPU = 1, kDLCUDA = 2, kDLROCM = 10 };
constexpr std::uint64_t is_copied = 2;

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
};

template <typename Managed>
py::capsule make_capsule(std::shared_ptr<Lease> lease, std::uint64_t flags = 0) {
    Layout& layout = *lease->layout;
    const auto [type, id] = dlpack_device(*lease->common);
    auto owner = std::make_unique<Export<Managed>>();
    Managed& managed = owner->managed;
    managed.dl_tensor = {.data = lease->frame.data,
                         .device_type = type,
                         .device_id = id,
                         .ndim = static_cast<std::int32_t>(layout.shape.size()),
                         .code = layout.type_code,
                         .bits = layout.bits,
                         .lanes = 1,
                         .shape = layout.shape.data(),
                         .strides = layout.strides.data(),
                         .byte_offset = 0};
    if constexpr (requires { managed.flags; })
        managed.flags = flags;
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

/// Returns the consumer's stream, which is numbered as the Python array API says, unless that wants
/// no order.
std::optional<void*> stream_of(const Common& ring, py::handle number) {
    constexpr std::intptr_t unordered = -1;
    const std::intptr_t handle = number.is_none() ? 0 : number.cast<std::intptr_t>();
    if (handle == unordered || (!ring.device && number.is_none()))
        return std::nullopt;
    if (!ring.device || handle < 0 ||
        (ring.device->api == p2p::GpuApi::hip && (handle == 1 || handle == 2)))
        throw py::value_error(std::to_string(handle) + " is not a stream of the frame's device");
    return reinterpret_cast<void*>(handle == 1 ? 0 : handle); // CUDA has two names for its default
}

using Pair = std::pair<int, int>;
constexpr std::array keywords = {"stream", "max_version", "dl_device", "copy"};

py::capsule capsule_of(const Frame& frame, const std::array<py::handle, keywords.size()>& values) {
    const auto [stream_number, max_version, device, copy] = values;
    std::shared_ptr<Lease> lease = frame.get();
    const Common& ring = *lease->common;
    const std::optional<void*> stream = stream_of(ring, stream_number);
    const bool versioned = !max_version.is_none() && max_version.cast<Pair>().first >= 1;
    const bool copies = !copy.is_none() && copy.cast<bool>();
    if (!device.is_none() && device.cast<Pair>() != dlpack_device(ring))
        throw py::buffer_error("a frame stays on its ring's device: import it first, then move it");
    if (copies && ring.plays)
        throw py::buffer_error("filling a copy would not fill the frame: leave out copy=True");
    if (copies)
        lease = lease->copy();
    lease->is_used = true;
    if (stream)
        lease->use_on(*stream);
    return versioned
               ? make_capsule<DLManagedTensorVersioned>(std::move(lease), copies ? is_copied : 0)
               : make_capsule<DLManagedTensor>(std::move(lease));
}

py::capsule export_frame(const Frame& frame, PyObject* const* given, PyObject* names) try {
    std::array<py::handle, keywords.size()> values = {Py_None, Py_None, Py_None, Py_None};
    for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_GET_SIZE(names); ++i) {
        const py::handle name = PyTuple_GET_ITEM(names, i);
        const auto* const found = std::ranges::find_if(keywords, [&](const char* keyword) {
            return PyUnicode_CompareWithASCIIString(name.ptr(), keyword) == 0;
        });
        if (found == keywords.end())
            throw py::type_error("__dlpack__() has no argument " + std::string(py::repr(name)));
        values.at(found - keywords.begin()) = given[i];
    }
    return capsule_of(frame, values);
} catch (const py::cast_error&) {
    throw py::type_error(
        "__dlpack__() takes an integer as stream, pairs of integers as max_version "
        "and dl_device, and a bool as copy");
}

Pair device_of(const Frame& frame) { return dlpack_device(*frame.get()->common); }

} // namespace

std::pair<int, int> dlpack_device(const Common& ring) {
    if (!ring.device)
        return {kDLCPU, 0};
    return {ring.device->api == p2p::GpuApi::hip ? kDLROCM : kDLCUDA, ring.device->index()};
}

void define_dlpack(py::class_<Frame>& frames) {
    define_quickly<export_frame>(frames, "__dlpack__");
    define_quickly<device_of>(frames, "__dlpack_device__");
}

} // namespace binding
