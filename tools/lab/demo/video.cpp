// SPDX-License-Identifier: MIT
#include "video.hpp"

#include <png.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>

namespace demo {
namespace {

/// A ball that circles over a drifting chessboard.
std::uint8_t scene(int x, int y, int time) {
    const double angle = time * 0.1;
    const double distance =
        std::hypot(x - 320 - 180 * std::cos(angle), y - 240 - 120 * std::sin(angle));
    if (distance < 90)
        return static_cast<std::uint8_t>(255 - distance);
    return ((x + 2 * time) / 64 + (y + time) / 64) % 2 != 0 ? 90 : 50;
}

} // namespace

void generate_video(const std::string& path) {
    std::ofstream file(path, std::ios::binary);
    std::string frame(frame_size, '\0');
    for (int time = 0; time < 60; ++time) {
        for (std::size_t i = 0; i < frame_size; ++i)
            frame[i] = static_cast<char>(
                scene(static_cast<int>(i % width), static_cast<int>(i / width), time));
        file << frame;
    }
    if (!file.flush())
        throw std::runtime_error("cannot write " + path);
}

Pixels find_edges(std::span<const std::uint8_t> frame) {
    Pixels edges(frame.size());
    for (std::size_t i = 0; i < frame.size(); ++i) {
        const int left = i % width != 0 ? frame[i - 1] : frame[i];
        const int above = i >= width ? frame[i - width] : frame[i];
        const int step = std::abs(frame[i] - left) + std::abs(frame[i] - above);
        edges[i] = static_cast<std::uint8_t>(std::min(4 * step, 255));
    }
    return edges;
}

void save_picture(const std::string& path, Pixels frame, Pixels edges) {
    frame.resize(frame_size);
    edges.resize(frame_size);
    Pixels both(2 * frame_size);
    for (std::size_t row = 0; row < frame_size; row += width) {
        std::copy_n(&frame[row], width, &both[2 * row]);
        std::copy_n(&edges[row], width, &both[2 * row + width]);
    }
    png_image image{.version = PNG_IMAGE_VERSION,
                    .width = 2 * width,
                    .height = height,
                    .format = PNG_FORMAT_GRAY};
    if (png_image_write_to_file(&image, path.c_str(), 0, both.data(), 0, nullptr) == 0)
        throw std::runtime_error("cannot write " + path + ": " + image.message);
}

} // namespace demo
