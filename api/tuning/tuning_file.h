// What `scull tune` writes and --tuning reads: the choice for each layer of some models. See docs/formats.md.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "framework/op/layer.h"

namespace scull::core {

inline constexpr int kMostShift = 9;
inline constexpr size_t kMostTuningBytes = 64 << 20;

struct TunedModel {
  std::string name;  // For people.
  // Checksums of the parameters' names and shapes, and of their values.
  std::string parameters;
  std::string weights;
  LayerChoices layers;  // By their printable names. Those that are absent run as they would without a tuning.
};

struct Tuning {
  std::string cpu;  // As KindOfCpu gives it.
  double max_error = 0;
  std::vector<TunedModel> models;
};

// `path` is for errors.
Tuning ParseTuning(std::string_view text, const std::string& path);
Tuning ReadTuning(const std::string& path);
std::string TextOf(const Tuning& tuning);

}  // namespace scull::core
