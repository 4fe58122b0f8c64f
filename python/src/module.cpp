// SPDX-License-Identifier: MIT
// The extension module gpup2p._native. gpup2p/_native.pyi declares and documents what it defines.
#include "binding.hpp"

#include <p2p/copy.hpp>
#include <p2p/version.h>

#include <pybind11/stl.h>

using namespace binding;
using namespace py::literals;
using p2p::detail::Report;

namespace {

/// Exports a frame by the buffer protocol. It has its own share of the lease, so that releasing the
/// frame leaves the arrays valid.
struct Buffer {
    std::shared_ptr<Lease> lease;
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

/// With the GPU's wait, this first waits until the frame has arrived.
const Report& report_of(Frame& frame) {
    if (!frame.report) {
        const std::shared_ptr<Lease> lease = frame.get();
        p2p::detail::FrameInfo info = lease->frame;
        lease->common->signals.wait(
            p2p::forever, [&](Patience& patience) { return lease->ring->report(info, patience); });
        frame.report = frame.report.value_or(info.report.value());
    }
    return *frame.report;
}

template <auto member>
auto reported(Frame& frame) {
    return report_of(frame).*member;
}

py::object array_of(const Frame& frame) {
    return py::module_::import("numpy").attr("asarray")(Buffer{frame.on_cpu()});
}

py::object copy_of(const Frame& frame) {
    const std::shared_ptr<Lease> lease = frame.on_cpu();
    py::object copy = py::module_::import("numpy").attr("empty_like")(array_of(frame));
    const py::buffer_info target = py::buffer(copy).request(true);
    const std::size_t size = lease->common->layout.size;
    try {
        const Unlocked unlocked;
        p2p::copy_from_mapping({static_cast<std::byte*>(target.ptr), size}, lease->frame.bytes());
    } catch (const p2p::Error&) {
        lease->ring->checked_count(); // so that closing the ring does not raise it again
        throw;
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
        .def_property_readonly("sequence", reported<&Report::sequence>)
        .def_property_readonly("dropped_before", reported<&Report::dropped_before>)
        .def_property_readonly("length", reported<&Report::length>)
        .def_property_readonly("damaged", reported<&Report::damaged>)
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
    define_frame(module);
    define_ring(module);
}
