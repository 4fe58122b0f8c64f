// SPDX-License-Identifier: MIT
#include "base/owner.hpp"

#include <p2p/internal/command_card.hpp>
#include <p2p/internal/files.hpp>

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <condition_variable>
#include <random>
#include <set>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i)
        pointers[i] = const_cast<char*>(words[i].c_str());
    return pointers;
}

std::vector<std::string> environment_with(const Variables& variables) {
    std::vector<std::string> all;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        if (!variables.contains(text.substr(0, text.find('='))))
            all.push_back(text);
    }
    for (const auto& [name, value] : variables) {
        if (!value.empty())
            all.emplace_back(name).append("=").append(value);
    }
    return all;
}

pid_t spawn(const std::vector<std::string>& words, const ProcessOptions& options) {
    const std::vector<std::string> environment = environment_with(options.variables);
    const std::vector<char*> argv = pointers_to(words);
    const std::vector<char*> envp = pointers_to(environment);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, options.detached
                                              ? POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP
                                              : POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (options.output >= 0)
        posix_spawn_file_actions_adddup2(&actions, options.output, STDOUT_FILENO);
    if (options.errors >= 0)
        posix_spawn_file_actions_adddup2(&actions, options.errors, STDERR_FILENO);
    if (options.detached) {
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    }
    pid_t pid = 0;
    const int error =
        ::posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), envp.data());
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error != 0)
        throw Error(Reason::system_error,
                    "cannot run " + quote(words.front()) + " (" + errno_text(error) + ")",
                    "check that the program exists, and that you may run it");
    return pid;
}

/// Returns false if the program has collected the child's status itself, or ignores SIGCHLD.
bool has_unreaped_child(pid_t pid) {
    siginfo_t info = {};
    return pid != 0 && ::waitid(P_PID, pid, &info, WEXITED | WNOWAIT | WNOHANG) == 0;
}

struct Stat {
    explicit Stat(pid_t pid) {
        const std::string line = contents("/proc/" + std::to_string(pid) + "/stat");
        std::istringstream fields(line.substr(line.rfind(')') + 1));
        fields >> state >> parent >> group;
        std::string skipped;
        for (int field = 6; field < 22; ++field)
            fields >> skipped;
        fields >> start_time;
    }

    char state = 'Z';
    pid_t parent = 0;
    pid_t group = 0;
    std::uint64_t start_time = 0;
};

/// Returns the living processes among `known`, in the group of `leader`, with the variable `mark`
/// or with the parent `adopter`, and their descendants. A group alone would not do, because a
/// command that may ask for a password must stay in ours, and a daemon leaves its own. Neither
/// would the parents, which a process loses when they exit.
std::set<pid_t> family_of(pid_t leader, const std::string& mark, std::optional<pid_t> adopter,
                          const std::set<pid_t>& known) {
    const bool has_group = has_unreaped_child(leader);
    const std::uint64_t since = Stat(has_group ? leader : ::getpid()).start_time;
    std::multimap<pid_t, pid_t> children;
    std::vector<pid_t> found;
    for (const std::string& name : entries("/proc")) {
        const pid_t pid = whole_number<pid_t>(name).value_or(0);
        const Stat stat(pid);
        if (stat.state == 'Z' || stat.start_time < since)
            continue;
        children.emplace(stat.parent, pid);
        if ((has_group && (stat.group == leader || pid == leader)) || known.contains(pid) ||
            stat.parent == adopter ||
            contents("/proc/" + name + "/environ").find(mark + '=') != std::string::npos)
            found.push_back(pid);
    }
    std::set<pid_t> family;
    while (!found.empty()) {
        const pid_t pid = found.back();
        found.pop_back();
        if (!family.insert(pid).second)
            continue;
        for (auto [child, end] = children.equal_range(pid); child != end; ++child)
            found.push_back(child->second);
    }
    return family;
}

/// Collects the statuses of adopted orphans, until `leader` has exited.
void reap_orphans(pid_t leader) {
    siginfo_t info = {};
    while (::waitid(P_ALL, 0, &info, WEXITED | WNOWAIT) == 0 && info.si_pid != leader)
        ::waitpid(info.si_pid, nullptr, 0);
}

} // namespace

struct Process::State {
    /// The command's ID stays ours until this, which also reserves that of its process group.
    ~State() {
        if (depth == fork_depth() && has_unreaped_child(pid))
            ::waitpid(pid, nullptr, WNOHANG);
    }

    pid_t pid = 0;
    std::string mark; ///< the name of a variable that only the command's descendants have
    std::optional<pid_t> adopter;
    bool spares_children = false;
    const unsigned depth = fork_depth();
    std::mutex mutex;
    std::condition_variable ended;
    std::optional<Exit> exit;
    std::function<void(const Exit&)> on_exit;
};

Process::Process(const std::vector<std::string>& words, ProcessOptions options)
    : state_(std::make_shared<State>()) {
    // Each command has a name of its own, so that nested ones keep those of the outer ones.
    std::random_device random;
    state_->mark = "GPUP2P_COMMAND_" + std::to_string(std::uint64_t{random()} << 32U | random());
    options.variables[state_->mark] = "1";
    if (options.adopts_orphans && ::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0)
        state_->adopter = ::getpid();
    state_->pid = spawn(words, options);
    state_->spares_children = options.spares_children;
    state_->on_exit = std::move(options.on_exit);
    // The thread is never joined, because a command that is stuck in a driver cannot be killed.
    start_thread("gpup2p-command", [state = state_] {
        if (state->adopter)
            reap_orphans(state->pid);
        siginfo_t info = {};
        const bool known = ::waitid(P_PID, state->pid, &info, WEXITED | WNOWAIT) == 0;
        const bool killed = known && info.si_code != CLD_EXITED;
        const std::scoped_lock lock(state->mutex);
        state->exit = {killed ? 128 + info.si_status : info.si_status, killed, known};
        if (state->on_exit)
            state->on_exit(*state->exit);
        state->ended.notify_all();
    });
}

std::optional<Exit> Process::wait(std::chrono::nanoseconds timeout) const {
    std::unique_lock lock(state_->mutex);
    if (timeout > 0ns)
        state_->ended.wait_for(lock, timeout, [&] { return state_->exit.has_value(); });
    return state_->exit;
}

void Process::signal(int number) const {
    const std::scoped_lock lock(state_->mutex);
    if (!state_->exit)
        ::kill(state_->pid, number);
}

void Process::end() noexcept {
    if (state_->depth != fork_depth())
        return;
    const NoCancel no_cancel;
    {
        const std::scoped_lock lock(state_->mutex);
        state_->on_exit = nullptr;
        if (state_->exit && state_->spares_children)
            return;
    }
    std::set<pid_t> family;
    const auto look = [&] {
        return (family = family_of(state_->pid, state_->mark, state_->adopter, family)).size();
    };
    for (const int number : {SIGTERM, SIGKILL}) {
        if (look() == 0 && wait())
            return;
        signal(number); // /proc may be missing
        for (const pid_t pid : family) {
            if (pid != state_->pid)
                ::kill(pid, number);
        }
        const auto end = std::chrono::steady_clock::now() + 2s;
        static_cast<void>(wait(2s));
        // Only a parent is told of an exit, so look for the others.
        while (look() != 0 && std::chrono::steady_clock::now() < end)
            std::this_thread::sleep_for(10ms);
    }
}

} // namespace p2p::detail
