#include "framework/io/file_kind.h"

#include <array>

#include "platform/profiler/timeline_format.h"

namespace scull::core {

bool LooksLikeParameters(std::string_view head) {
  // Record version 0, no LoD, tensor version 0, a short description, and that description's first tag.
  return head.size() > 20 && head.find_first_not_of('\0') == 16 && head[17] == '\0' && head[20] == '\x08';
}

bool LooksLikeJsonProgram(std::string_view head) {
  return head.starts_with('{') && head.substr(0, 32).find("\"base_code\"") != std::string_view::npos;
}

std::string DescribeContent(std::string_view head) {
  static constexpr std::array<std::pair<std::string_view, const char*>, 8> kSignatures = {{
      {"version https://git-lfs", "a Git LFS pointer (run git lfs pull)"},
      {"PK", "a zip archive or .npz file"},
      {"\x1f\x8b", "a gzip archive (unpack it)"},
      {"\x93NUMPY", "a .npy array"},
      {"\x80\x02", "a Python pickle"},
      {"\x80\x03", "a Python pickle"},
      {"\x80\x04", "a Python pickle"},
      {profiler::kTimelineMagic, "a scull timeline"},
  }};
  if (head.empty()) return "empty";
  if (LooksLikeJsonProgram(head)) return "a Paddle 3 JSON program (export with FLAGS_enable_pir_api=0 instead)";
  for (const auto& [signature, description] : kSignatures) {
    if (head.starts_with(signature)) return description;
  }
  if (head.size() > 262 && head.substr(257, 5) == "ustar") return "a tar archive (unpack it)";
  return LooksLikeParameters(head) ? "a parameter file" : "of an unknown kind or damaged";
}

}  // namespace scull::core
