// SPDX-License-Identifier: MIT
// Tests one transfer: data and a marker, or with --read a copy from one buffer to another.
#include "trial.hpp"

#include <p2p/copy.hpp>
#include <p2p/stop.hpp>

#include <algorithm>
#include <utility>

namespace cli::verify {

namespace {

/// Adds what is wrong with the buffer that the card read, or with what those reads returned.
void judge_reads(const Buffer& source, View expected, View copy, Findings& findings) {
    Bytes image;
    source.read(image);
    Bytes before = source.plan().poison;
    std::ranges::copy(expected, before.begin() + Buffer::guard);
    if (image != before)
        findings.insert(findings.begin(),
                        {"source_changed", "the card wrote to the buffer that it should read."});
    const bool blank = copy[0] == std::byte{0} || copy[0] == std::byte{0xFF};
    if (blank && std::ranges::count(copy, copy[0]) == std::ssize(copy) &&
        !std::ranges::equal(copy, expected))
        findings.insert(
            findings.begin(),
            {"read_failed", std::string("the copy is all ") +
                                (copy[0] == std::byte{0} ? "zeros" : "ones") +
                                ", so the card's reads probably failed. Some platforms forward "
                                "writes between devices, but not reads."});
}

/// Waits for the marker and the command, and adds the findings. Returns whether the card is idle.
bool observe(Trial& trial, const Buffer& buffer, std::uint32_t start, Hold& hold, Report& report) {
    Bytes at_marker(buffer.plan().poison.size());
    std::uint32_t word = start;
    std::optional<Finding> wrong;
    const auto marker_changed = [&] {
        const std::uint32_t before = std::exchange(word, trial.word());
        if (word != before && word != start + 1 && !wrong)
            wrong = diagnose_marker_value(before, word, start + 1);
        return word != before;
    };
    if (trial.await(marker_changed)) {
        trial.look(buffer, at_marker);
        trial.await([&] { return !marker_changed() && hold.outcome(); });
    } else {
        at_marker.clear();
    }

    Bytes image;
    const bool idle = trial.settle(buffer, image);
    const bool signals_again = !at_marker.empty() && marker_changed();
    if (wrong)
        report.findings.push_back(*wrong);
    if (!idle)
        report.findings.push_back({"still_writing", "the card did not stop after one transfer."});
    trial.judge(buffer, at_marker, image, start + 1);
    return idle && !signals_again;
}

} // namespace

void verify_transfer(const p2p::Peer& card, const Settings& settings, Hold& hold, Report& report) {
    const std::uint64_t size = parse_buffer_size(settings.size);
    const auto start = std::uint32_t(settings.start.empty() ? 0 : parse_size(settings.start, ""));
    const bool unpredictable = settings.read && settings.expect.empty() && settings.pattern.empty();
    Expectation expectation(settings.expect, unpredictable ? "random" : settings.pattern, size);

    std::vector<Buffer> buffers;
    std::vector<p2p::Marker> markers;
    hold.interruptibly([&] {
        buffers.emplace_back(card, settings.memory, size, !settings.scatter)
            .prepare(expectation.frame(0), 1);
        if (settings.read)
            buffers.emplace_back(card, settings.memory, size, true).prepare(std::nullopt, 2);
        markers.push_back(settings.memory.marker(card, start));
    });
    const Buffer& buffer = buffers.front();
    const Buffer& source = buffers.back();
    const p2p::Marker& marker = markers.front();
    const std::optional<Bytes>& expected = buffer.plan().expected;

    std::vector<Target> targets;
    for (const p2p::Segment& segment : buffer.segments())
        targets.push_back({"the buffer", segment});
    Variables variables = buffer_variables(card, buffer.segments(), size, marker);
    if (settings.read && expected) {
        p2p::copy_to_mapping(source.map(), *expected);
        targets.push_back({"the source", source.segments()[0]});
        variables["GPUP2P_SOURCE"] = to_string(targets.back().range.address);
    }

    bool idle = false;
    bool killed = false;
    marker.depend_on(buffer.pin());
    marker.depend_on(source.pin());
    {
        Trial trial(card, settings, marker, buffer.pin(), targets, variables, hold, report);
        idle = observe(trial, buffer, start, hold, report);
        if (settings.read && expected)
            judge_reads(source, *expected, View(report.dump).first(size), report.findings);
        killed = hold.outcome() && hold.outcome()->killed;
        trial.conclude();
    }
    if (killed || !idle) {
        const p2p::StopGuard failing({buffer.pin(), source.pin(), marker.pin()},
                                     [] { return false; });
        report.notes.push_back(
            "gpup2p has stopped the card, because " +
            std::string(killed ? "the command was killed." : "it kept writing."));
    }

    report.summary = std::string("the card ") + (settings.read ? "read and wrote " : "wrote ") +
                     std::to_string(size) + " bytes, and then the marker.";
    if (!expected)
        report.notes.emplace_back("The bytes' values were not checked: add --expect or --pattern.");
}

} // namespace cli::verify
