// SPDX-License-Identifier: MIT
// gpup2p cdi: describes the device files that a container needs to use a card, in the format of the
// Container Device Interface.
#include "support/dump_file.hpp"
#include "support/memory_options.hpp"

#include <p2p/internal/gpu_drivers.hpp>

#include <set>

namespace cli {

namespace {

using Files = std::set<std::string>;

constexpr const char* kind = "gpup2p/card";

/// Returns the character devices that belong to the card: gpup2p's, and those of its own driver.
Files files_of_card(const p2p::PciAddress& card) {
    Files files;
    for (const auto& entry : fs::recursive_directory_iterator(
             p2p::detail::pci::sysfs_path(card), fs::directory_options::skip_permission_denied)) {
        if (entry.path().filename() != "uevent")
            continue;
        const std::string file = "/dev/" + after(contents(entry), "DEVNAME=");
        if (fs::is_character_file(file))
            files.insert(file);
    }
    return files;
}

Files files_of_gpu(const p2p::Gpu& gpu) {
    Files files = {gpu.node};
    if (p2p::detail::gpu_driver(gpu.driver).supports_rocm && fs::exists("/dev/kfd"))
        files.insert("/dev/kfd");
    return files;
}

/// Device numbers are left for the runtime to look up, because they change when a card is enabled
/// again.
Json device(const std::string& name, const Files& files) {
    Json nodes = Json::array();
    for (const std::string& file : files)
        nodes.push_back({{"path", file}, {"permissions", "rw"}});
    return {{"name", name}, {"containerEdits", {{"deviceNodes", nodes}}}};
}

class Cdi final : public Command {
public:
    void declare(Options& options) override {
        options.text("--peer", peer_, "The card (default: GPUP2P_PEER, or every enabled card)");
        options.gpu(gpu_);
        options.path("--output", path_,
                     "The file to write, such as /run/cdi/gpup2p.json (default: standard output)");
    }

    int run() override {
        if (!path_.empty() && !path_.ends_with(".json"))
            throw UsageError("--output must end in .json, or container runtimes will not read it");
        const Json description = describe();
        const std::string text = json_text(description, 2);
        if (!path_.empty()) {
            std::error_code reported_by_open;
            fs::create_directories(fs::path(path_).parent_path(), reported_by_open);
            DumpFile(path_).save(std::as_bytes(std::span(text)));
        }
        if (json)
            print(description);
        else if (path_.empty())
            std::cout << text;
        else
            for (const Json& each : description["devices"])
                std::cout << kind << '=' << each["name"].get<std::string>() << '\n';
        return 0;
    }

private:
    [[nodiscard]] std::vector<p2p::Peer> cards() const {
        std::vector<p2p::Peer> all;
        if (peer_.empty() && setting("GPUP2P_PEER").empty()) {
            for (const p2p::PciAddress& card : p2p::Peer::list())
                all.push_back(p2p::Peer::open(to_string(card)));
        }
        if (all.empty())
            all.push_back(p2p::Peer::open(peer_));
        return all;
    }

    [[nodiscard]] Json describe() const {
        Json devices = Json::array();
        Files all;
        for (const p2p::Peer& card : cards()) {
            const std::optional<p2p::PciAddress> address = card.info().address;
            if (!address)
                throw UsageError("the software peer needs no device file: name a card with --peer");
            Files files = files_of_card(*address);
            files.merge(files_of_gpu(chosen_gpu(card, gpu_)));
            devices.push_back(device(p2p::detail::name_without_colons(*address), files));
            all.merge(files);
        }
        devices.push_back(device("all", all));
        // This is the first version in which a device's name may start with a digit.
        return {{"cdiVersion", "0.5.0"}, {"kind", kind}, {"devices", devices}};
    }

    std::string peer_;
    std::string gpu_;
    std::string path_;
};

const Register<Cdi> registered(25, "cdi",
                               "Write a Container Device Interface file for a card and its GPU");

} // namespace

} // namespace cli
