// SPDX-License-Identifier: MIT
// The demo treats any file as greyscale video with one byte per pixel. The last frame may be short.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace demo {

inline constexpr std::size_t width = 640;
inline constexpr std::size_t height = 480;
inline constexpr std::size_t frame_size = width * height;

using Pixels = std::vector<std::uint8_t>;

void generate_video(const std::string& path);
/// Computes on the CPU the result that the OpenCL kernel must produce.
Pixels find_edges(std::span<const std::uint8_t> frame);
/// Writes a PNG file that shows the frame and its edges side by side.
void save_picture(const std::string& path, Pixels frame, Pixels edges);

} // namespace demo
