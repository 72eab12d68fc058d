#pragma once

#include "framework/op/op_registry.h"

namespace scull::core {

// Every op, with its CPU kernels.
OpRegistry BuiltinOps();

// Each folder's folder.cc names its files of ops, which makes the linker keep them with no global constructors.
void AddActivationFolder(OpRegistry& registry);
void AddControlFolder(OpRegistry& registry);
void AddCreationFolder(OpRegistry& registry);
void AddDetectionFolder(OpRegistry& registry);
void AddLossFolder(OpRegistry& registry);
void AddMathFolder(OpRegistry& registry);
void AddNnFolder(OpRegistry& registry);
void AddOptimizerFolder(OpRegistry& registry);
void AddRewriteFolder(OpRegistry& registry);
void AddSequenceFolder(OpRegistry& registry);
void AddLinalgFolder(OpRegistry& registry);
void AddComplexFolder(OpRegistry& registry);
void AddVolumeFolder(OpRegistry& registry);
void AddTensorFolder(OpRegistry& registry);

}  // namespace scull::core
