// SPDX-License-Identifier: MIT
// What the parts of the extension module share.
#pragma once

#include <p2p/internal/fd.hpp>
#include <p2p/internal/gpu_device.hpp>
#include <p2p/internal/ring_core.hpp>

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cxxabi.h>

#include <algorithm>
#include <array>

namespace binding {

namespace py = pybind11;
using p2p::detail::Fd;
using p2p::detail::Patience;
using p2p::detail::RingCore;
using p2p::detail::gpu::Device;

/// Releases the GIL while it exists.
class Unlocked : p2p::detail::Immovable {
public:
    Unlocked() = default;

    // An exiting interpreter ends a daemon thread that asks for the GIL, by unwinding its stack.
    // That would abort the process here, so the thread sleeps until the process has gone.
    ~Unlocked() {
        try {
            PyEval_RestoreThread(state_);
        } catch (const abi::__forced_unwind&) {
            for (;;)
                ::pause();
        }
    }

private:
    PyThreadState* const state_ = PyEval_SaveThread();
};

/// Lets Python's signal handlers run during a wait, so that Ctrl-C ends it at once.
class Signals {
public:
    using Attempt = std::function<p2p::WaitStatus(p2p::detail::Patience&)>;

    /// A wait does not listen for signals during its first `deaf`, which saves system calls.
    explicit Signals(std::chrono::nanoseconds deaf);

    /// Calls `attempt` without the GIL, and again after each signal whose handler raises nothing.
    p2p::WaitStatus wait(p2p::detail::Patience patience, const Attempt& attempt) const;

private:
    const std::chrono::nanoseconds deaf_;
    std::array<Fd, 2> pipe_;
};

/// Returns a class of gpup2p._types.
inline py::object type_of(const char* name) {
    return py::module_::import("gpup2p._types").attr(name);
}

/// Defines a method that is called for each frame, without the cost of pybind11's dispatch.
/// `function` gets the object and, if it takes them, the keywords' values and the tuple of names.
template <auto function, typename Class>
void define_quickly(py::class_<Class>& type, const char* name) {
    constexpr auto call = +[](PyObject* self, PyObject* const* values, Py_ssize_t positional,
                              PyObject* names) -> PyObject* {
        try {
            Class& object = py::handle(self).cast<Class&>();
            constexpr bool is_plain = std::invocable<decltype(function), Class&>;
            if (positional != 0 || (is_plain && names != nullptr))
                throw py::type_error(is_plain ? "the method takes no arguments"
                                              : "the method takes only keyword arguments");
            if constexpr (is_plain)
                return py::cast(function(object)).release().ptr();
            else
                return function(object, values, names).release().ptr();
        } catch (const std::exception&) {
            // Only a function of pybind11 translates exceptions.
            const py::cpp_function raise(
                [thrown = std::current_exception()] { std::rethrow_exception(thrown); });
            return PyObject_CallNoArgs(raise.ptr());
        }
    };
    static PyMethodDef method = {name,
                                 reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
                                 METH_FASTCALL | METH_KEYWORDS, nullptr};
    type.attr(name) = py::reinterpret_steal<py::object>(
        PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()), &method));
}

void define_frame(py::module_& module);
void define_ring(py::module_& module);
void define_run(py::module_& module);
void define_software_card(py::module_& module);

} // namespace binding
