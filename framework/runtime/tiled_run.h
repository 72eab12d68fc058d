#pragma once

#include <array>

#include "framework/compiler/lower.h"
#include "platform/threads/team.h"

namespace scull::core {

using PackedByLink = std::array<const void*, Chain::kMostLinks>;

// `data` is by value. `on_error` is told which node threw an Error, and must throw in turn.
void RunChain(const Binding& binding, const Chain& chain, void* const* data, const PackedByLink& packed, Team& team,
              FunctionRef<void(int, const Error&)> on_error);

}  // namespace scull::core
