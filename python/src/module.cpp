// SPDX-License-Identifier: MIT
// The extension module gpup2p._native. gpup2p/_native.pyi declares and documents what it defines.
#include "binding.hpp"

#include <p2p/version.h>

using namespace binding;

namespace {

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
    define_run(module);
    define_software_card(module);
}
