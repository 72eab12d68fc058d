// What PyTorch, Paddle, TensorFlow and ONNX Runtime each mean by the categories and arguments of a Chrome trace's
// event.
#pragma once

#include "report/import/trace.h"
#include "report/import/trace_events.h"

namespace scull::core {

// "" if the event could be anybody's.
std::string_view ProducerOf(const TraceEvent& event);

// Takes the event's name and operands. It must be of a host's thread, and have a start.
Slice SliceOf(TraceEvent& event, int64_t end_ns);

// The node that one of ONNX Runtime's events is named for, or "" if that is not the event of its computing.
std::string NodeOfEvent(std::string_view name);

}  // namespace scull::core
