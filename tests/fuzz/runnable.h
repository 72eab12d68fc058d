// A program that carries its own feeds, state and fetches, as ops of a last block that never runs. So one mutation of
// a message can change either.
#pragma once

#include <random>

#include "proto/framework.pb.h"
#include "tests/differential/replay.h"

namespace scull::core::fuzz {

std::string AsRunnable(const RecordedCase& recorded);

// Changes the value of one, which may also be a carried tensor's type, shape, LoD or elements.
void MutateAnAttribute(proto::ProgramDesc& desc, std::mt19937& engine);

// Loads, plans and runs any program, with and without passes. Values that it does not carry are made up.
void LoadPlanAndRun(std::string_view bytes);

}  // namespace scull::core::fuzz
