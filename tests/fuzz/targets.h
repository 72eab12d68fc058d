// What the fuzzers run, and the tests run again on their findings. Each must return or throw an Error, whatever it
// gets.
#pragma once

#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace scull::core::fuzz {

struct Target {
  const char* name;
  void (*run)(std::string_view bytes);
  // Valid inputs to start from.
  std::vector<std::string> (*seeds)();
  // Changes an input within its structure, which random bytes would seldom get past. It may be null.
  std::string (*mutate)(std::string_view bytes, std::mt19937& engine);
};

std::span<const Target> Targets();

// Returns whether the input was taken.
bool Try(const Target& target, std::string_view bytes);

}  // namespace scull::core::fuzz
