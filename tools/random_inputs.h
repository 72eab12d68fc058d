#pragma once

#include <map>
#include <string>
#include <vector>

#include "framework/core/tensor.h"
#include "framework/program/program.h"

namespace scull::tools {

using Shapes = std::map<std::string, core::Shape>;

// "x:1,3,224,224;y:1".
Shapes ParseShapes(const std::string& text);

using InputTypeMap = std::map<std::string, core::TensorType>;

// The inputs that can be fed, with the shapes in `shapes` or else the declared ones, where an unknown batch size is
// that of another input in `shapes`, or 1. An input with a lod_level gets one sequence for each row of the batch.
// Throws if other sizes stay unknown.
InputTypeMap InputTypes(const core::Program& program, const Shapes& shapes);

// "x" float32[1, 3], "words" int64[8, 1] in 1 sequence.
std::string DescribeInputs(const InputTypeMap& inputs);

// Seeded values.
std::vector<core::NamedTensor> RandomInputs(const core::Program& program, const InputTypeMap& inputs);

}  // namespace scull::tools
