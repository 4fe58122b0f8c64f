// SPDX-License-Identifier: MIT
#include "collect.hpp"

#include "support/json.hpp"

#include <p2p/internal/command_card.hpp>
#include <p2p/internal/fd.hpp>
#include <p2p/version.h>

#include <fcntl.h>
#include <pwd.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace report {
namespace {

/// Runs a program, and returns what it wrote to standard output and, with `errors`, to standard
/// error. Throws if it cannot be started, or does not end within `limit`.
std::string output_of(const std::vector<std::string>& command, std::chrono::seconds limit,
                      bool errors) {
    const p2p::detail::Fd output(::memfd_create("output", MFD_CLOEXEC));
    const p2p::detail::Fd nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    if (!output || !nowhere)
        throw std::system_error(errno, std::generic_category(), "cannot run " + command[0]);
    const int fd = output.get();
    if (!p2p::detail::Process(command, {.output = fd, .errors = errors ? fd : nowhere.get()})
             .wait(limit))
        throw std::runtime_error("it did not end within " + std::to_string(limit.count()) + " s");
    return contents("/proc/self/fd/" + std::to_string(fd));
}

using namespace std::chrono_literals;

utsname system_names() {
    utsname names{};
    ::uname(&names);
    return names;
}

/// Returns the user's home directories, and the folders that are named after the user, as in
/// /scratch/NAME. Under sudo, that includes the user who has called it.
std::vector<std::string> private_paths() {
    std::vector<std::string> homes = {setting("HOME")};
    std::vector<std::string> logins = {setting("USER"), setting("LOGNAME"), setting("SUDO_USER")};
    if (const passwd* const own = ::getpwuid(::getuid()))
        logins.emplace_back(own->pw_name);
    std::vector<std::string> paths;
    for (const std::string& login : logins) {
        paths.push_back('/' + login);
        if (const passwd* const user = ::getpwnam(login.c_str()))
            homes.emplace_back(user->pw_dir);
    }
    for (const std::string& home : homes) {
        std::error_code ignored;
        paths.push_back(home.substr(0, home.find_last_not_of('/') + 1));
        paths.push_back(fs::canonical(home, ignored));
    }
    return paths;
}

std::vector<std::string> known_secrets() {
    std::vector<std::string> secrets = private_paths();
    secrets.push_back(first_line("/etc/machine-id"));
    for (const std::string& host :
         {std::string(system_names().nodename), first_line("/etc/hostname")}) {
        // Linux keeps 15 characters of a process's name.
        secrets.insert(secrets.end(), {host, std::string(before(host, ".")), host.substr(0, 15)});
        if (const std::string_view domain = behind(host, "."); contains(domain, "."))
            secrets.emplace_back(domain);
    }
    const fs::path dmi = "/sys/class/dmi/id";
    for (const std::string& name : entries(dmi))
        if (name.ends_with("_serial") || name.ends_with("_asset_tag"))
            if (const std::string serial = first_line(dmi / name); serial.size() >= 5)
                secrets.push_back(serial);
    return secrets;
}

class Collector : public Collected {
public:
    Collector(const std::string& peer, const std::string& gpu) {
        add(doctor::saved_name, [&] { return examine(peer, gpu); });
        add("lspci.txt", [&] { return dump(); });
        add("list.json", [&] { return own_command({"list"}); });
        add("selftest.json", [&] {
            return own_command({"selftest", "--rounds", "100", "--report", "/dev/null", "--peer",
                                peer, "--gpu", gpu});
        });
        add("kernel-log.txt", [&] { return redact_(kernel_log()); });
        add("versions.txt", [&] { return redact_(versions()); });
        add("dkms.txt", [&] { return redact_(dkms()); });
        add("cmdline.txt",
            [&] { return redact_.command_line(cli::read_input("/proc/cmdline")) + '\n'; });
        if (::geteuid() != 0)
            notes.emplace_back("list.json: without root, it shows only this user's pins");
        files["notes.txt"] =
            (notes.empty() ? "Everything could be read." : joined(notes, "\n")) + '\n';
    }

private:
    /// A part that fails must not cost the others.
    void add(const std::string& name, const std::function<std::string()>& make) {
        try {
            files.emplace(name, make());
        } catch (const std::exception& error) {
            notes.push_back(name + ": " + cli::printable(redact_(error.what())));
        }
    }

    std::string examine(const std::string& peer, const std::string& gpu) {
        saved_ = {inventory::read_live(), peer, gpu};
        inventory::System& system = saved_.machine.system.value();
        for (std::string* text : {&system.rocm, &system.loader})
            *text = redact_(*text);
        // doctor goes by the name of an enterprise kernel, which must survive a host named "el9".
        if (!contains(system.release, ".el"))
            system.release = redact_(system.release);
        saved_.record(doctor::try_pin);
        for (doctor::SavedTrial& trial : saved_.trials) {
            trial.cause = redact_(trial.cause);
            trial.cure = redact_(trial.cure);
        }
        const doctor::Report result = saved_.analyse();
        files["doctor.txt"] = to_text(result, false);
        files["doctor.json"] = doctor::to_json(result);
        return to_json(saved_);
    }

    std::string dump() {
        if (saved_.machine.functions.empty())
            throw std::runtime_error("no PCI device was found");
        std::string text;
        bool partial = false;
        for (const inventory::Function& function : saved_.machine.functions) {
            const std::vector<std::uint8_t> config = inventory::read_config(function.address);
            partial = partial || config.size() < 256;
            text += dump_of(function, config);
        }
        if (partial)
            notes.emplace_back("lspci.txt: without root, Linux shows only 64 bytes of each device");
        return text;
    }

    void redact_values(Json& json) const {
        if (json.is_string())
            json = redact_(json.get<std::string>());
        else if (json.is_structured())
            for (Json& each : json)
                redact_values(each);
    }

    /// A process of its own can hang or crash in a GPU's runtime without ending this one.
    [[nodiscard]] std::string own_command(std::vector<std::string> words) const {
        words.insert(words.begin(), {"/proc/self/exe", "--json"});
        Json json = Json::parse(output_of(words, 120s, false), nullptr, false);
        if (json.is_discarded())
            throw std::runtime_error("the command ended without a result");
        if (json.contains("error"))
            throw std::runtime_error(json["error"].value("cause", ""));
        redact_values(json);
        return cli::json_text(json, 2);
    }

    static std::string kernel_log() {
        constexpr int read_all = 3;
        constexpr int buffer_size = 10;
        constexpr std::size_t max_size = std::size_t{256} << 10U;
        // The text has longer prefixes than the records from which it is made.
        std::string log(
            2 * static_cast<std::size_t>(std::max(::klogctl(buffer_size, nullptr, 0), 1)), '\0');
        const int size = ::klogctl(read_all, log.data(), static_cast<int>(log.size()));
        if (size < 0)
            throw std::system_error(errno, std::generic_category(), "cannot read the kernel log");
        log.resize(size);
        std::string ours;
        std::istringstream lines(log);
        for (std::string line; std::getline(lines, line);) {
            const std::string_view message = behind(line, "] ");
            const bool fault = (contains(message, "DMAR: ") && contains(message, "fault")) ||
                               contains(message, "AMD-Vi: Event") ||
                               (contains(message, " AER: ") && !contains(message, "AER: enabled"));
            // The command line and the audit log mention gpup2p too, among private things.
            if (fault || message.starts_with("gpup2p") || contains(message, ": gpup2p: "))
                ours += line + '\n';
        }
        // A faulting card can fill the log, so only its end is kept.
        return ours.size() > max_size ? ours.substr(ours.find('\n', ours.size() - max_size) + 1)
                                      : ours;
    }

    [[nodiscard]] std::string versions() const {
        const utsname names = system_names();
        const inventory::System system = saved_.machine.system.value_or(inventory::System{});
        std::string text;
        const auto line = [&](const std::string& name, const std::string& value) {
            text += name + ": " + (value.empty() ? "unknown" : value) + '\n';
        };
        line("gpup2p", GPUP2P_VERSION);
        line("libp2p", p2p_version());
        line("Linux", std::string(names.release) + " " + names.machine);
        line("distribution", after(contents("/etc/os-release"), "PRETTY_NAME="));
        line("CPU", after(contents("/proc/cpuinfo"), "model name\t: "));
        line("board", first_line("/sys/class/dmi/id/board_name"));
        line("firmware", first_line("/sys/class/dmi/id/bios_version"));
        line("ROCm", system.rocm);
        for (const auto& [name, module] : system.modules)
            if (module.loaded)
                line("module " + name, module.out_of_tree
                                           ? first_line("/sys/module/" + name + "/version")
                                           : "part of Linux");
        return text;
    }

    static std::string dkms() {
        constexpr std::size_t log_tail = 8192;
        const char* program = present("/usr/sbin/dkms") ? "/usr/sbin/dkms" : "dkms";
        std::string text = output_of({program, "status"}, 60s, true);
        // DKMS leaves the log here only if the build failed.
        const std::string log = contents("/var/lib/dkms/gpup2p/" GPUP2P_VERSION "/build/make.log");
        if (!log.empty())
            text +=
                "\nThe end of make.log:\n" +
                log.substr(log.size() > log_tail ? log.find('\n', log.size() - log_tail) + 1 : 0);
        return text;
    }

    Redactor redact_{known_secrets()};
    doctor::Saved saved_;
};

} // namespace

Collected collect(const std::string& peer, const std::string& gpu) { return Collector(peer, gpu); }

} // namespace report
