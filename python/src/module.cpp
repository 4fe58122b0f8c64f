// SPDX-License-Identifier: MIT
// The extension module gpup2p._native. gpup2p/_native.pyi declares and documents what it defines.
#include "dlpack.hpp"
#include "ring.hpp"

#include <p2p/copy.hpp>
#include <p2p/version.h>

#include <pybind11/functional.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using namespace py::literals;
using namespace binding;

namespace {

/// Exports a frame by the buffer protocol. It has its own share of the lease, so that releasing the
/// frame leaves the arrays valid.
struct Buffer {
    std::shared_ptr<Lease> lease;
};

struct Frame {
    /// Returns a share of the lease, because another thread may release the frame.
    [[nodiscard]] std::shared_ptr<Lease> get() const {
        if (!lease)
            throw py::value_error("the frame has been released");
        return lease;
    }

    [[nodiscard]] std::shared_ptr<Lease> on_cpu() const {
        if (get()->common->device)
            throw py::type_error("the frame belongs to a GPU: use your framework's from_dlpack(), "
                                 "or create the ring with device=\"cpu\"");
        return lease;
    }

    std::shared_ptr<Lease> lease;
    std::uint64_t number = lease->frame.number;
    std::uint32_t slot = lease->frame.slot;
    std::uint64_t dropped_before = lease->frame.dropped_before;
};

py::object type_of(const char* name) { return py::module_::import("gpup2p._types").attr(name); }

py::object record_of(const Frame& frame) {
    const std::shared_ptr<Lease> lease = frame.get();
    p2p_record record = {};
    const auto read = [&](Patience& patience) {
        return lease->ring->record(frame.number, record, patience);
    };
    if (lease->common->signals.wait(p2p::forever, read) != p2p::WaitStatus::reached)
        return py::none();
    return type_of("Record")(record.sequence, record.timestamp, record.length, record.flags,
                             record.user);
}

py::object array_of(const Frame& frame) {
    return py::module_::import("numpy").attr("asarray")(Buffer{frame.on_cpu()});
}

py::object copy_of(const Frame& frame) {
    const std::shared_ptr<Lease> lease = frame.on_cpu();
    py::object copy = py::module_::import("numpy").attr("empty_like")(array_of(frame));
    const py::buffer_info target = py::buffer(copy).request(true);
    const std::size_t size = lease->common->layout.size;
    {
        const py::gil_scoped_release unlocked;
        p2p::copy_from_mapping({static_cast<std::byte*>(target.ptr), size}, lease->frame.bytes());
    }
    return copy;
}

py::capsule capsule_of(const Frame& frame, std::optional<std::intptr_t> stream,
                       std::optional<std::pair<int, int>> max_version,
                       std::optional<std::pair<int, int>> device, std::optional<bool> copy) {
    const std::shared_ptr<Lease> lease = frame.get();
    if (copy == true || (device && *device != dlpack_device(*lease->common)))
        throw py::buffer_error("a frame is only shared in place: import it first, then copy it");
    dlpack_order(*lease, stream);
    return dlpack_capsule(lease, max_version && max_version->first >= 1);
}

void define_frame(py::module_& module) {
    py::class_<Buffer>(module, "Buffer", py::buffer_protocol()).def_buffer([](Buffer& buffer) {
        const Layout& layout = buffer.lease->common->layout;
        const std::int64_t element = layout.bits / 8;
        return py::buffer_info(buffer.lease->frame.data, element, layout.format,
                               py::ssize_t(layout.shape.size()), layout.shape,
                               layout.strides(element));
    });

    const auto release = [](Frame& frame, const py::args& /*exception*/) { frame.lease.reset(); };
    py::class_<Frame>(module, "Frame")
        .def_readonly("number", &Frame::number)
        .def_readonly("slot", &Frame::slot)
        .def_readonly("dropped_before", &Frame::dropped_before)
        .def_property_readonly("pointer",
                               [](const Frame& frame) {
                                   return reinterpret_cast<std::uintptr_t>(frame.get()->frame.data);
                               })
        .def_property_readonly(
            "data",
            [](const Frame& frame) { return py::memoryview(py::cast(Buffer{frame.on_cpu()})); })
        .def("record", record_of)
        .def("overwritten",
             [](const Frame& frame) {
                 return !frame.get()->common->device &&
                        frame.get()->ring->is_overtaken(frame.number);
             })
        .def("numpy", array_of)
        .def("copy", copy_of)
        .def("release", release)
        .def("__enter__", [](const py::object& self) { return self; })
        .def("__exit__", release)
        .def(
            "__array__",
            [](const Frame& frame, const py::object& /*dtype*/, std::optional<bool> copy) {
                return copy == true ? copy_of(frame) : array_of(frame); // NumPy converts the type
            },
            "dtype"_a = py::none(), "copy"_a = py::none())
        .def("__dlpack_device__",
             [](const Frame& frame) { return dlpack_device(*frame.get()->common); })
        .def("__dlpack__", capsule_of, py::kw_only(), "stream"_a = py::none(),
             "max_version"_a = py::none(), "dl_device"_a = py::none(), "copy"_a = py::none());
}

void define_options(py::module_& module) {
    py::enum_<p2p::StreamMemory>(module, "Memory")
        .value("vram", p2p::StreamMemory::vram)
        .value("host", p2p::StreamMemory::host)
        .value("mirrored", p2p::StreamMemory::mirrored);
    py::enum_<p2p::StreamWait>(module, "Wait")
        .value("auto", p2p::StreamWait::automatic)
        .value("gpu", p2p::StreamWait::gpu)
        .value("host", p2p::StreamWait::host);
    py::class_<Layout>(module, "Layout")
        .def(py::init<std::vector<std::int64_t>, std::uint8_t, std::uint8_t, std::string,
                      std::uint64_t>());
}

std::unique_ptr<Ring> open_ring(const std::string& peer, Layout layout, std::uint32_t slots,
                                std::optional<int> gpu, std::uintptr_t stream,
                                p2p::StreamMemory memory, p2p::StreamWait waiter,
                                std::int64_t timeout_ns, bool free_running,
                                std::optional<std::uint64_t> credit_register) {
    p2p::RingOptions options = {.slots = slots,
                                .timeout = std::chrono::nanoseconds(timeout_ns),
                                .wait = waiter,
                                .memory = memory,
                                .flow =
                                    free_running ? p2p::Flow::free_running : p2p::Flow::credits};
    if (credit_register)
        options.credit_register = p2p::BusAddress{*credit_register};
    return std::make_unique<Ring>(peer, std::move(layout), options, gpu, stream);
}

Frame next_frame(Ring& ring) {
    std::shared_ptr<Lease> lease = ring.next();
    if (!lease)
        throw py::stop_iteration();
    return {std::move(lease)};
}

py::dict describe(const Ring& ring) {
    const p2p::detail::RingLayout& layout = ring.layout;
    py::list slots;
    for (const p2p::BusAddress slot : layout.slots)
        slots.append(slot.value);
    return py::dict("card"_a = layout.peer, "placement"_a = to_string(layout.placement.value()),
                    "device"_a = dlpack_device(*ring.common), "gpu_waits"_a = ring.gpu_waits,
                    "slots"_a = slots, "marker"_a = layout.marker.value,
                    "credit"_a = layout.credit.value,
                    "records"_a = layout.records ? py::cast(layout.records->value) : py::none());
}

void define_ring(py::module_& module) {
    py::class_<Ring>(module, "Ring")
        .def(py::init(&open_ring))
        .def("describe", describe)
        .def("start", &Ring::start)
        .def("next", next_frame)
        .def("drain", &Ring::drain)
        .def("cancel", &Ring::cancel)
        .def("abort", &Ring::abort)
        .def("completed", &Ring::completed)
        .def("close", &Ring::close);
}

/// A message may quote bytes from the environment, which need not be UTF-8.
py::object text(std::string_view bytes) {
    return py::reinterpret_steal<py::object>(
        PyUnicode_DecodeUTF8(bytes.data(), py::ssize_t(bytes.size()), "backslashreplace"));
}

void translate(std::exception_ptr thrown) {
    try {
        std::rethrow_exception(std::move(thrown));
    } catch (const p2p::Error& error) {
        const py::object type = type_of("Error");
        const py::object value =
            type(text(to_string(error.reason())), text(error.cause()), text(error.cure()));
        PyErr_SetObject(type.ptr(), value.ptr());
    }
}

} // namespace

PYBIND11_MODULE(_native, module) {
    py::register_local_exception_translator(translate);
    module.def("version", p2p_version);
    module.def("has_gpu", has_gpu);
    define_options(module);
    define_frame(module);
    define_ring(module);
}
