// CUPTI's activity tracing, which belongs to the whole process. The library is loaded at the first Start, so that
// programs run without it, and so that other tools can have it while scull is not recording.
#pragma once

#include <map>

#include "platform/cuda/cuda_api.h"
#include "platform/function_ref.h"

namespace scull::core::cupti {

// Each GPU starts and stops by itself, and gets its own activities. CUPTI runs while any of them is not paused.
void Start(int gpu);
void Pause(int gpu, bool pauses);
TraceRecords Flush(int gpu, bool stop);

using NodeIds = std::multimap<GraphNode, uint64_t>;
// Runs `instantiate`, which must not throw. While tracing, returns the ids of `nodes` and of the clones that it made.
NodeIds IdsOfNodes(std::span<const GraphNode> nodes, FunctionRef<void()> instantiate);

// Only after a Start has succeeded.
void PushLaunch(uint32_t launch) noexcept;
void PopLaunch() noexcept;

}  // namespace scull::core::cupti
