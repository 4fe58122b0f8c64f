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

void define_frame(py::module_& module);
void define_ring(py::module_& module);
void define_run(py::module_& module);
void define_software_card(py::module_& module);

} // namespace binding
