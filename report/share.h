#pragma once

#include <fmt/core.h>

#include <string>

namespace scull::core {

// 0 if the whole is.
inline double Share(double part, double whole) { return whole > 0 ? part / whole : 0; }

inline std::string PercentText(double share) { return fmt::format("{:.1f}%", 100 * share); }

}  // namespace scull::core
