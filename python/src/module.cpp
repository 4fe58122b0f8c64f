// SPDX-License-Identifier: MIT
// The extension module gpup2p._native. gpup2p/_native.pyi declares and documents what it defines.
#include "dlpack.hpp"
#include "ring.hpp"

#include <p2p/copy.hpp>
#include <p2p/version.h>

#include <pybind11/stl.h>

namespace py = pybind11;
using namespace py::literals;
using namespace binding;

namespace {

/// The longest time for which a wait ignores Ctrl-C.
constexpr std::chrono::milliseconds slice(50);

/// Repeats `attempt`, without the GIL, until its result or `over` is true.
template <typename Attempt>
auto wait(const std::atomic<bool>& over, Attempt attempt) {
    for (;;) {
        auto result = (py::gil_scoped_release(), attempt());
        if (result || over)
            return result;
        if (PyErr_CheckSignals() != 0)
            throw py::error_already_set();
    }
}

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
        if (!get()->on_cpu)
            throw py::type_error("the frame belongs to a GPU: use your framework's from_dlpack(), "
                                 "or create the ring with device=\"cpu\"");
        return lease;
    }

    std::shared_ptr<Lease> lease;
    std::uint64_t number = lease->number;
    std::uint32_t slot = lease->slot;
    std::uint64_t dropped_before = lease->on_cpu ? lease->on_cpu->dropped_before() : 0;
};

py::object type_of(const char* name) { return py::module_::import("gpup2p._types").attr(name); }

py::object record_of(const Frame& frame) {
    const std::shared_ptr<Lease> lease = frame.get();
    const auto record = lease->on_cpu ? lease->on_cpu->record()
                                      : wait(lease->common->cancelled,
                                             [&] { return lease->on_gpu->record(slice); });
    if (!record)
        return py::none();
    return type_of("Record")(record->sequence, record->timestamp, record->length, record->flags,
                             record->user);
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
        p2p::copy_from_mapping({static_cast<std::byte*>(target.ptr), size}, lease->on_cpu->data());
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
        return py::buffer_info(buffer.lease->data, element, layout.format,
                               py::ssize_t(layout.shape.size()), layout.shape,
                               layout.strides(element));
    });

    const auto release = [](Frame& frame, const py::args& /*exception*/) { frame.lease.reset(); };
    py::class_<Frame>(module, "Frame")
        .def_readonly("number", &Frame::number)
        .def_readonly("slot", &Frame::slot)
        .def_readonly("dropped_before", &Frame::dropped_before)
        .def_property_readonly(
            "pointer",
            [](const Frame& frame) { return reinterpret_cast<std::uintptr_t>(frame.get()->data); })
        .def_property_readonly(
            "data",
            [](const Frame& frame) { return py::memoryview(py::cast(Buffer{frame.on_cpu()})); })
        .def("record", record_of)
        .def("overwritten",
             [](const Frame& frame) {
                 return frame.get()->on_cpu && frame.get()->on_cpu->overwritten();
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

std::unique_ptr<Ring> open_ring(std::string peer, Layout layout, std::uint32_t slots,
                                std::optional<int> gpu, std::uintptr_t stream,
                                p2p::StreamMemory memory, p2p::StreamWait waiter,
                                std::int64_t timeout_ns, bool free_running,
                                std::optional<std::uint64_t> credit_register) {
    const py::gil_scoped_release unlocked;
    return std::make_unique<Ring>(Options{std::move(peer), std::move(layout), slots, gpu, stream,
                                          memory, waiter, std::chrono::nanoseconds(timeout_ns),
                                          free_running, credit_register});
}

Frame next_frame(Ring& ring) {
    const Ring::Clock::time_point began = Ring::Clock::now();
    std::shared_ptr<Lease> lease =
        wait(ring.common->ended, [&] { return ring.next(slice, began); });
    if (!lease)
        throw py::stop_iteration();
    return {std::move(lease)};
}

void define_ring(py::module_& module) {
    py::class_<Description>(module, "Description")
        .def_readonly("card", &Description::card)
        .def_readonly("placement", &Description::placement)
        .def_readonly("gpu_waits", &Description::gpu_waits)
        .def_readonly("slot_addresses", &Description::slot_addresses)
        .def_readonly("marker_address", &Description::marker_address)
        .def_readonly("credit_address", &Description::credit_address)
        .def_readonly("record_address", &Description::record_address);
    py::enum_<Ring::Card>(module, "Card")
        .value("unknown", Ring::Card::unknown)
        .value("stopped", Ring::Card::stopped)
        .value("running", Ring::Card::running);

    const py::call_guard<py::gil_scoped_release> unlocked;
    py::class_<Ring>(module, "Ring")
        .def(py::init(&open_ring))
        .def_readonly("description", &Ring::description)
        .def("device", [](const Ring& ring) { return dlpack_device(*ring.common); })
        .def("expect_stop", &Ring::expect_stop)
        .def("next", next_frame)
        .def("drain",
             [](Ring& ring) { wait(ring.common->cancelled, [&] { return ring.drain(slice); }); })
        .def("cancel", &Ring::cancel, unlocked)
        .def("completed", &Ring::completed, unlocked)
        .def("close", &Ring::close, unlocked);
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
    module.def("has_gpu", Device::is_available);
    define_options(module);
    define_frame(module);
    define_ring(module);
}
