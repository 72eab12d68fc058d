// What the timeline of another profiler's file says in ways of its own. Importers write it, and analyses read it.
//
// Its first plan names the producer. Its plans only list the ops whose shapes, scope or type the file gives: they have
// no edges, and they are in no block, so nothing takes them for a program.
#pragma once

#include <string>
#include <string_view>

#include "platform/profiler/timeline.h"

namespace scull::core {

inline constexpr std::string_view kPyTorch = "PyTorch";
inline constexpr std::string_view kPaddle = "paddle.profiler";
inline constexpr std::string_view kFluid = "fluid.profiler";
inline constexpr std::string_view kOnnxRuntime = "ONNX Runtime";
inline constexpr std::string_view kTensorFlow = "TensorFlow";

inline constexpr int kForeignBlock = -1;

inline bool IsForeign(const proto::Plan& plan) { return plan.block() == kForeignBlock; }
inline bool IsForeign(const profiler::Timeline& timeline) { return timeline.recording().scull_version().empty(); }

// One of the names above, or "" for scull itself and for a writer that is not recognised.
std::string_view ProducerOf(const profiler::Timeline& timeline);

// One thread may have several tracks, which then share its system id. The upper half of that numbers its process.
inline uint64_t ForeignThreadId(uint64_t process, uint64_t thread) { return process << 32 | thread; }
inline uint64_t ProcessOfForeignThread(uint64_t id) { return id >> 32; }

// PyTorch's Python calls have a track of their own, whose name has this. They span the ops of their thread, so
// their own times must not be set beside those.
inline constexpr std::string_view kPythonTrackSuffix = ", Python calls";
bool HoldsPythonCalls(const profiler::Timeline& timeline, uint32_t thread);

// The range in which a training loop asks for its next batch.
bool IsDataLoader(std::string_view name);
// An op that does the same from within a graph, on any of the executor's threads.
bool IsInputOp(std::string_view producer, std::string_view name);
// An op or kernel that exchanges data with other ranks.
bool IsCollective(std::string_view name);

// "Conv, of [1,3,64,64] [32,3,3,3], in /stem/", as far as the file says.
std::string ForeignSourceOf(const profiler::PlannedNode& planned);

}  // namespace scull::core
