// SPDX-License-Identifier: MIT
#include "binding.hpp"

#include <fcntl.h>

namespace binding {

namespace {

/// Makes a pipe Python's wake-up descriptor while it exists. That works only on the main thread,
/// which is also the only one that runs handlers.
class Listener : p2p::detail::Immovable {
public:
    explicit Listener(const std::array<Fd, 2>& pipe) {
        try {
            previous_ = set_(pipe[1].get()).cast<int>();
            fd = pipe[0].get();
        } catch (const py::error_already_set&) { // NOLINT(bugprone-empty-catch): see above
        }
    }

    ~Listener() {
        if (fd < 0)
            return;
        Py_XDECREF(PyObject_CallFunction(set_.ptr(), "i", previous_));
        PyErr_Clear();
        // An event loop such as asyncio's learns of signals only from these bytes.
        for (char number = 0; (was_woken || previous_ >= 0) && ::read(fd, &number, 1) == 1;) {
            if (previous_ >= 0 && ::write(previous_, &number, 1) != 1)
                previous_ = -1;
        }
    }

    int fd = -1;
    bool was_woken = false;

private:
    const py::object set_ = py::module_::import("signal").attr("set_wakeup_fd");
    int previous_ = -1;
};

} // namespace

Signals::Signals(std::chrono::nanoseconds deaf) : deaf_(deaf) {
    std::array<int, 2> ends = {};
    if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0)
        throw p2p::Error(p2p::Reason::file_limit, "cannot make a pipe");
    pipe_ = {Fd(ends[0]), Fd(ends[1])};
}

p2p::WaitStatus Signals::wait(p2p::detail::Patience patience, const Attempt& attempt) const {
    const std::chrono::nanoseconds left = patience.left();
    Patience first(std::min(left, deaf_), patience.stop);
    if (const auto status = (Unlocked(), attempt(first));
        status != p2p::WaitStatus::timed_out || left <= deaf_)
        return status;
    for (;;) {
        Listener listener(pipe_);
        if (PyErr_CheckSignals() != 0)
            throw py::error_already_set();
        try {
            const Unlocked unlocked;
            const p2p::detail::Interruptible signals(true, listener.fd);
            return attempt(patience);
        } catch (const p2p::Error& error) {
            if (error.reason() != p2p::Reason::interrupted)
                throw;
            listener.was_woken = true;
        }
    }
}

} // namespace binding
