// SPDX-License-Identifier: MIT
#include "ring.hpp"
namespace binding {
void define_run(py::module_&) {}
} // namespace binding
