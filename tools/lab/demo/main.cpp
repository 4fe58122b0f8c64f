// SPDX-License-Identifier: MIT
// `make demo`: the card streams a file into VRAM, and an OpenCL kernel processes each frame.
#include "card.hpp"
#include "pipeline.hpp"

#include <openssl/evp.h>
#include <p2p/stream_ring.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <thread>

using namespace std::chrono_literals;

namespace demo {
namespace {

class Sha256 {
public:
    Sha256() {
        if (EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr) != 1)
            throw std::runtime_error("OpenSSL has no SHA-256");
    }

    void add(const Pixels& bytes) { EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()); }

    std::string finish() {
        std::array<unsigned char, 32> digest{};
        EVP_DigestFinal_ex(state_.get(), digest.data(), nullptr);
        std::ostringstream text;
        for (const unsigned byte : digest)
            text << std::hex << std::setw(2) << std::setfill('0') << byte;
        return text.str();
    }

private:
    std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

/// On a terminal, updates one line in place. Otherwise, prints a line for each quarter.
void show_progress(std::uint64_t done, std::uint64_t frames, std::uint64_t bytes) {
    static const char* const setting = std::getenv("LAB_TERMINAL");
    const bool terminal = setting != nullptr && *setting == '1';
    if (terminal || 4 * done / frames != 4 * (done - 1) / frames)
        std::cout << "Captured  " << done << " of " << frames << " frames, "
                  << p2p::format_size(bytes) << (terminal ? "\033[K" : "")
                  << (terminal && done < frames ? '\r' : '\n') << std::flush;
}

/// Prints the placement that the kernel module reports for the pin at `address`.
void show_proof(const p2p::Peer& peer, const std::string& name, p2p::BusAddress address) {
    for (const p2p::PinInfo& pin : peer.pins()) {
        const p2p::Segment& range = pin.segments.at(0);
        if (address.value - range.address.value >= range.size || !pin.gpu)
            continue;
        std::cout << std::left << std::setw(10) << name << "bus address " << to_string(address)
                  << ", proven in BAR " << pin.aperture.bar << " of " << to_string(*pin.gpu)
                  << " (route " << to_string(pin.route) << ")\n";
        return;
    }
    throw std::runtime_error(name + " is not in VRAM");
}

void show_setup(const p2p::Peer& peer, const p2p::Ring& ring, const Pipeline& pipeline) {
    const auto gpu = p2p::Gpu::nearest(peer);
    std::cout << "Card      " << peer.name() << " (" << peer.info().driver << "), whose addresses "
              << (peer.info().translated ? "an IOMMU translates" : "are physical") << '\n'
              << "GPU       " << to_string(gpu.address) << " (" << gpu.driver << "); BAR "
              << gpu.aperture.bar << " is " << p2p::format_size(gpu.aperture.size) << " at "
              << to_string(p2p::BusAddress{gpu.aperture.start}) << '\n'
              << "Device    " << pipeline.describe() << '\n';
    for (std::size_t slot = 0; slot < ring.slot_addresses().size(); ++slot)
        show_proof(peer, "Slot " + std::to_string(slot), ring.slot_addresses()[slot]);
    show_proof(peer, "Marker", ring.marker_address());
    std::cout << std::flush;
}

void verify(std::istream& file, std::uint64_t frame, const Pipeline::Result& result) {
    Pixels original(result.frame.size());
    file.read(reinterpret_cast<char*>(original.data()),
              static_cast<std::streamsize>(original.size()));
    if (!file || result.frame != original)
        throw std::runtime_error("frame " + std::to_string(frame) + " differs from the file");
    if (result.edges != find_edges(original))
        throw std::runtime_error("the kernel's result for frame " + std::to_string(frame) +
                                 " differs from the CPU's");
}

/// The card plays the file `path`. The CPU reads that file only to verify the captured data.
void capture(const std::string& path, const std::string& picture) {
    const std::uint64_t size = std::filesystem::file_size(path);
    const std::uint64_t frames = (size + frame_size - 1) / frame_size;
    std::ifstream file(path, std::ios::binary);

    const auto peer = p2p::Peer::open();
    Pipeline pipeline;
    const std::unique_ptr<Card> card = Card::open(peer);
    const bool gpu_waits = pipeline.is_on_gpu();
    p2p::StreamRing ring(peer, pipeline.queue(),
                         {.frame_size = frame_size,
                          .timeout = 120s,
                          .wait = gpu_waits ? p2p::StreamWait::gpu : p2p::StreamWait::host,
                          .credit_register = card->credit_register()});
    show_setup(peer, ring, pipeline);

    // The GPU gets its first frame's work before the card runs, and must not start it.
    std::optional<p2p::StreamFrame> frame = ring.next(100ms);
    if (frame)
        pipeline.start(frame->mem());
    std::this_thread::sleep_for(100ms);
    if (frame.has_value() != gpu_waits || pipeline.has_finished())
        throw std::runtime_error("a wait ended while the card was idle");
    std::cout << "Waiting   "
              << (gpu_waits ? "the GPU holds the kernel behind its own wait"
                            : "the host gets no frame")
              << " while the card is idle; starting it" << std::endl;

    const auto running = ring.start([&](const p2p::Ring&) { card->start(ring, size, frames); },
                                    [&] { card->stop(); });

    Sha256 hash;
    for (std::uint64_t number = 0; number < frames; ++number, frame.reset()) {
        if (!frame) {
            frame = ring.next();
            pipeline.start(frame.value().mem());
        }
        const Pipeline::Result result =
            pipeline.read(frame->mem(), std::min(frame_size, size - number * frame_size));
        ring.check();
        hash.add(result.frame);
        verify(file, number, result);
        if (number == (frames - 1) / 2)
            save_picture(picture, result.frame, result.edges);
        show_progress(number + 1, frames, std::min(size, (number + 1) * frame_size));
    }

    std::cout << "SHA-256   " << hash.finish() << '\n'
              << "Checked   every byte from VRAM is the file's, and every result the CPU's\n"
              << "Picture   " << picture << '\n';
}

} // namespace
} // namespace demo

int main(int argc, char** argv) {
    const std::vector<std::string> args(argv + 1, argv + argc);
    const char* frames = std::getenv("LAB_FRAMES");
    try {
        if (args.size() == 2 && args[0] == "generate") {
            demo::generate_video(args[1]);
        } else if (args.size() == 2 && args[0] == "capture" && frames != nullptr) {
            demo::capture(frames, args[1]);
        } else {
            std::cerr << "usage: lab-demo generate VIDEO\n"
                         "       tools/lab/run --frames VIDEO -- lab-demo capture PICTURE\n";
            return 2;
        }
    } catch (const std::exception& error) {
        std::cerr << "demo: " << error.what() << '\n';
        return 1;
    }
}
