// What another profiler's file says of an op's call, besides its name and times.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace scull::core {

struct TraceTensor {
  std::string dtype;
  std::vector<int64_t> shape;  // Empty for a scalar, and for an argument that is no tensor.

  auto operator<=>(const TraceTensor&) const = default;
};

// Calls with equal descriptions are of one node.
struct OpDescription {
  std::vector<int64_t> feed;  // The shape that its step was fed. Each gets a plan, so this must sort first.
  std::string type;
  std::string instance;  // Its node's name, if it is of a graph.
  std::string scope;     // "/Sequential_0/Conv2d_1/".
  std::string caller;    // The innermost function of the user's that it ran in.
  std::vector<TraceTensor> inputs;
  std::vector<TraceTensor> outputs;
  std::string ran_on;
  int64_t index = -1;  // In its graph.
  int64_t flops = 0;
  int64_t bytes = 0;  // 0 if its cost is not known.
  bool is_collective = false;

  auto operator<=>(const OpDescription&) const = default;
};

// Sets the FLOPs and bytes of matrix multiplications, convolutions and the like, from their shapes. `arguments` are the
// values of PyTorch's inputs that are not tensors, by position.
void EstimateCost(std::string_view producer, const std::vector<std::string>& arguments, OpDescription& op);

// Of all its inputs.
int64_t BytesRead(const OpDescription& op);

}  // namespace scull::core
