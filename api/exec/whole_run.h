// The recording that `scull exec --profile` asks of each process. It starts with the process's first step, so that one
// which runs no model leaves no file. Without that flag, all of these do nothing.
//
// A process has one recording at a time. While the program makes a profile of its own, this one gives way. That
// profile is then copied to a part of this one, and the next step starts a further part.
//
// If its files cannot be written, the application goes on, after a warning.
#pragma once

#include "platform/profiler/recording.h"

namespace scull::core::whole_run {

bool IsAsked();
// Whether the recording that runs is this one, and so not the program's to stop, pause or reset.
bool IsRecording();

void NoteLoad(int64_t nanoseconds);
// Starts it, unless a recording runs.
void BeforeStep();
// The same for a user's range, which may hold the first step, once this process has loaded a model.
void BeforeRange();

// Starts the program's own recording, with or without that flag, and throws as StartRecording does.
void StartOwn(const profiler::RecordingOptions& options);
// Call it once that has stopped.
void Include(const profiler::FinishedRecording& own);

// At the end of the process.
void Finish();

}  // namespace scull::core::whole_run
