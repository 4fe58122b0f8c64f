// SPDX-License-Identifier: MIT
#include "command.hpp"

#include <p2p/error.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

namespace gst {

using namespace std::chrono_literals;

namespace {

/// Sizes are decimal and addresses hexadecimal, as `gpup2p capture` gives them.
std::string to_text(std::string_view name, const GValue* value) {
    if (G_VALUE_HOLDS_STRING(value))
        return g_value_get_string(value);
    if (GST_VALUE_HOLDS_CAPS(value))
        return Owned<gchar>(gst_caps_to_string(gst_value_get_caps(value))).get();
    if (GST_VALUE_HOLDS_ARRAY(value)) {
        std::string list;
        for (guint i = 0; i < gst_value_array_get_size(value); ++i)
            list += (i == 0 ? "" : " ") + to_text(name, gst_value_array_get_value(value, i));
        return list;
    }
    const bool is_count = name == "size" || name == "start" || name == "frames";
    return Owned<gchar>(g_strdup_printf(is_count ? "%lu" : "0x%lx", g_value_get_uint64(value)))
        .get();
}

Owned<gchar*> environment_with(const GstStructure& variables) {
    gchar** all = g_environ_unsetenv(g_get_environ(), "GPUP2P_CREDIT");
    all = g_environ_unsetenv(all, "GPUP2P_RECORDS");
    for (gint i = 0; i < gst_structure_n_fields(&variables); ++i) {
        const char* field = gst_structure_nth_field_name(&variables, i);
        const std::string name =
            "GPUP2P_" + std::string(Owned<gchar>(g_ascii_strup(field, -1)).get());
        const std::string value = to_text(field, gst_structure_get_value(&variables, field));
        all = g_environ_setenv(all, name.c_str(), value.c_str(), TRUE);
    }
    return Owned<gchar*>(all);
}

} // namespace

Command::Command(const char* property, const std::string& text, const GstStructure& variables)
    : property_(property) {
    std::array<const char*, 4> arguments = {"/bin/sh", "-c", text.c_str(), nullptr};
    const auto set_up = [](gpointer /*unused*/) {
        ::setpgid(0, 0);
        ::dup2(STDERR_FILENO, STDOUT_FILENO); // the pipeline may write its frames there
    };
    GError* error = nullptr;
    if (g_spawn_async(nullptr, const_cast<gchar**>(arguments.data()),
                      environment_with(variables).get(), G_SPAWN_DO_NOT_REAP_CHILD, set_up, nullptr,
                      &pid_, &error) == FALSE)
        throw p2p::Error(p2p::Reason::system_error, std::string("cannot run ") + property + " (" +
                                                        Owned<GError>(error)->message + ")");
}

Command::~Command() {
    for (const int signal : {SIGTERM, SIGKILL}) {
        if (!reap(0ms))
            ::kill(-pid_, signal);
        reap(2s);
    }
}

bool Command::reap(std::chrono::milliseconds patience) {
    for (const auto end = std::chrono::steady_clock::now() + patience; !status_;) {
        if (int status = 0; ::waitpid(pid_, &status, WNOHANG) != 0)
            status_ = status;
        else if (std::chrono::steady_clock::now() >= end)
            return false;
        else
            std::this_thread::sleep_for(2ms);
    }
    return true;
}

bool Command::wait(std::chrono::milliseconds patience) {
    if (!reap(patience))
        return false;
    const int status = *status_;
    if (status == 0)
        return true;
    throw p2p::Error(p2p::Reason::system_error,
                     property_ + (WIFEXITED(status)
                                      ? " ended with status " + std::to_string(WEXITSTATUS(status))
                                      : " died of signal " + std::to_string(WTERMSIG(status))),
                     "see its output on standard error");
}

} // namespace gst
