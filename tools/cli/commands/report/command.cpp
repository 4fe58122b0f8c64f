// SPDX-License-Identifier: MIT
// gpup2p report: collects what a vendor's support needs into one archive.
#include "support/command.hpp"

#include "collect.hpp"
#include "support/dump_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace report {
namespace {

class Report final : public cli::Command {
public:
    void declare(cli::Options& options) override {
        options.text("--peer", peer_, "The card, by PCI address or vendor:device");
        options.text("--gpu", gpu_, "The GPU, by PCI address or vendor:device");
        options.path("--output", path_,
                     "The file to write, or - for standard output (default gpup2p-report.tar.gz)");
    }

    int run() override {
        if (path_ == "-" && (json || ::isatty(STDOUT_FILENO) != 0))
            throw cli::UsageError("--output - needs a pipe or a file, and no --json");
        std::optional<cli::DumpFile> file;
        if (path_ != "-")
            open(file);
        cli::promise_no_dma();
        doctor::take_defaults(peer_, gpu_);
        const Collected collected = collect(peer_, gpu_);
        const std::string bytes = doctor::pack(collected.files);
        if (file)
            file->save(std::as_bytes(std::span(bytes)));
        else
            std::cout << bytes;

        if (json) {
            Json names = Json::array();
            for (const auto& each : collected.files)
                names.push_back(each.first);
            cli::print({{"path", path_}, {"files", names}, {"notes", collected.notes}});
            return 0;
        }
        std::ostream& out = file ? std::cout : std::cerr;
        for (const std::string& note : collected.notes)
            out << "incomplete  " << note << '\n';
        if (file)
            out << "The report is in " << cli::printable(path_) << '\n';
        return 0;
    }

private:
    /// Without --output, a read-only folder gives way to the one for temporary files.
    void open(std::optional<cli::DumpFile>& file) {
        if (path_.empty() && ::access(".", W_OK) == 0)
            path_ = "gpup2p-report.tar.gz";
        try {
            if (path_.empty())
                ::chmod((path_ = cli::new_temporary_file("gpup2p-report", ".tar.gz")).c_str(),
                        0644);
        } catch (const std::system_error&) {
            throw std::runtime_error("neither this folder nor /tmp can be written: use "
                                     "`gpup2p report --output - > FILE`");
        }
        file.emplace(path_);
    }

    std::string peer_;
    std::string gpu_;
    std::string path_;
};

const cli::Register<Report> registered(6, "report", "Write one archive to send to support");

} // namespace
} // namespace report
