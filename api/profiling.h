#pragma once

#include <mutex>

#include "platform/profiler/recording.h"
#include "scull/profiler.h"

namespace scull::core {

// Throws if the options are bad, or contradict each other.
profiler::RecordingOptions RecordingOptionsFrom(const ProfilerOptions& options);

// Throws unless a timeline or a report can be put at `path` without replacing a model's file or a running recording.
void RequireRoomForReport(const std::string& path);

// Keeps a new recording from beginning while the last one's file is being moved.
std::mutex& ProfilerSessionMutex();

// Whether a recording runs that the program started, as opposed to `scull exec`.
bool HasOwnRecording();

// Checks the key and `path`, unless that is empty, and only then stops that recording, if one runs.
std::optional<profiler::FinishedRecording> StopRecordingFor(std::string_view sorted_key, const std::string& path);
// Does nothing if `path` is empty. If it cannot be moved, it stays where it is, with a warning.
void MoveTimeline(profiler::FinishedRecording& finished, const std::string& path);

// Empty unless the timeline ends early.
std::string CutShortMessage(const profiler::FinishedRecording& finished);

// To standard output, on rank 0 alone, and with the other ranks' timelines if they are given.
void PrintReport(const profiler::FinishedRecording& finished, std::vector<std::string> other_paths = {});

}  // namespace scull::core
