// The names of events that reports recognise. Stored timelines hold them, so they never change.
#pragma once

namespace scull::core::profiler {

inline constexpr const char* kStepName = "step";

// Ranges, named as Paddle names them.
inline constexpr const char* kPrepareName = "FastThreadedSSAGraphExecutorPrepare";
inline constexpr const char* kInitLocalVarsName = "InitLocalVars";
inline constexpr const char* kEagerDeletionName = "eager_deletion";
inline constexpr const char* kPrepareDataName = "prepare_data";
inline constexpr const char* kInferShapeName = "infer_shape";

// Of the kind kDetail.
inline constexpr const char* kCompileName = "compile";
inline constexpr const char* kBindName = "bind shapes";
inline constexpr const char* kPackName = "pack weights";
inline constexpr const char* kDescribeName = "describe the plan";
inline constexpr const char* kWaitName = "wait for threads";
inline constexpr const char* kDeviceWaitName = "wait for the GPU";
inline constexpr const char* kDeviceStartName = "start the GPU";
inline constexpr const char* kCaptureName = "capture a GPU graph";
inline constexpr const char* kAlgorithmName = "choose a GPU algorithm";
inline constexpr const char* kReplayName = "launch a GPU graph";
inline constexpr const char* kPlaceWaitName = "wait for places";
inline constexpr const char* kRankWaitName = "wait for ranks";
inline constexpr const char* kInFlightName = "exchange gradients";
inline constexpr const char* kBroadcastName = "broadcast parameters";
// The thread, or one that it was waiting for, could have run and did not.
inline constexpr const char* kCpuWaitName = "wait for a CPU";
// Its outcome is the most threads that it could use.
inline constexpr const char* kLoopName = "parallel loop";

}  // namespace scull::core::profiler
