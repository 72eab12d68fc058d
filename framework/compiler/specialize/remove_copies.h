// Finds the buffers that can lie within others, or in the caller's results, so that the ops between them copy nothing.
#pragma once

#include "framework/compiler/graph/infer_types.h"
#include "framework/compiler/specialize/fusions.h"

namespace scull::core {

struct Lodging {
  int host;  // The outermost buffer that it lies within, or itself.
  size_t offset = 0;
  bool has_guests = false;
  int result = -1;  // The position of the result that its host lies in.
};

// By buffer, each in memory of its own.
std::vector<Lodging> LodgeApart(const CompiledGraph& compiled);

// Buffers that share a host live as one, which would string a parallel run's branches together. So that gets the
// results alone.
std::vector<Lodging> RemoveCopies(const CompiledGraph& compiled, const InferredTypes& inferred, const Fusions& fusions,
                                  bool is_parallel);

}  // namespace scull::core
