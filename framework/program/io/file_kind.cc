#include "framework/program/io/file_kind.h"

#include <algorithm>
#include <cctype>

#include "platform/error.h"
#include "platform/profiler/timeline_format.h"
#include "platform/text.h"

namespace scull::core {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  const char* description;
};

std::string_view SkipSpace(std::string_view text) {
  text = WithoutByteOrderMark(text);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

// A small ir_version, and then the tag of the producer, the domain, the model's version, the graph or an opset.
bool LooksLikeOnnx(std::string_view head) {
  return head.size() > 3 && head[0] == 0x08 && head[1] > 0 && head[1] < 32 &&
         "\x12\x1a\x22\x28\x32\x3a\x42"sv.find(head[2]) != std::string_view::npos;
}

// A format number in two bytes, and then the converter's version or commit, padded to sixteen.
bool LooksLikePaddleLite(std::string_view head) {
  if (head.size() < 26 || static_cast<uint8_t>(head[0]) > 2 || head[1] != '\0') return false;
  const std::string_view field = head.substr(2, 16);
  const std::string_view version = field.substr(0, field.find('\0'));
  return version.size() >= 3 && std::ranges::all_of(version, [](uint8_t c) { return std::isgraph(c) != 0; });
}

const char* DescribeStandIn(std::string_view head) {
  static constexpr Signature kSignatures[] = {{"version https://git-lfs", "a Git LFS pointer (run git lfs pull)"},
                                              {"PK\x03\x04", "a zip archive (unpack it)"},
                                              {"\x1f\x8b", "a gzip archive (unpack it)"},
                                              {"BZh", "a bzip2 archive (unpack it)"},
                                              {"\xfd\x37zXZ", "an xz archive (unpack it)"},
                                              {"\x28\xb5\x2f\xfd", "a zstd archive (unpack it)"},
                                              {"7z\xbc\xaf", "a 7z archive (unpack it)"},
                                              {"Rar!", "a RAR archive (unpack it)"}};
  if (head.starts_with("PK") && head.substr(0, 256).find(".npy") != std::string_view::npos) return nullptr;
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start)) return signature.description;
  }
  if (head.size() > 262 && head.substr(257, 5) == "ustar") return "a tar archive (unpack it)";
  if (LooksLikeOnnx(head)) return "an ONNX model (use the Paddle model that it was made from, or an ONNX runtime)";
  if (LooksLikePaddleLite(head)) return "a Paddle Lite model (use the Paddle model that it was made from)";
  return nullptr;
}

const char* DescribeImage(std::string_view head) {
  static constexpr Signature kSignatures[] = {{"\x89PNG", "a PNG image"},  {"\xff\xd8\xff", "a JPEG image"},
                                              {"GIF8", "a GIF image"},     {"II*\0"sv, "a TIFF image"},
                                              {"MM\0*"sv, "a TIFF image"}, {"%PDF-", "a PDF document"}};
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start)) return signature.description;
  }
  if (head.size() < 12) return nullptr;
  if (head.starts_with("BM") && head.substr(6, 4) == "\0\0\0\0"sv) return "a BMP image";
  if (head.starts_with("RIFF") && head.substr(8, 4) == "WEBP") return "a WebP image";
  return head.substr(4, 8) == "ftypheic" || head.substr(4, 8) == "ftypavif" ? "a HEIF image" : nullptr;
}

}  // namespace

void RequireNoImage(std::string_view head, std::string_view subject) {
  const char* image = DescribeImage(head);
  if (image != nullptr) Fail("{} is {}, {}", subject, image, kImageRemedy);
}

bool StandsInForAModel(std::string_view head) { return DescribeStandIn(head) != nullptr; }

bool LooksLikeParameters(std::string_view head) {
  // Record version 0, no LoD, tensor version 0, a short description, and that description's first tag.
  return head.size() > 20 && head.find_first_not_of('\0') == 16 && head[17] == '\0' && head[20] == '\x08';
}

bool LooksLikePickle(std::string_view head) {
  return head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

bool LooksLikeJsonProgram(std::string_view head) {
  head = SkipSpace(head);
  if (!head.starts_with('{')) return false;
  head = SkipSpace(head.substr(1));
  return head.starts_with(R"("base_code")") ||
         (head.starts_with(R"("program")") && head.substr(0, 64).find(R"("regions")") != std::string_view::npos);
}

std::string DescribeContent(std::string_view head) {
  static constexpr Signature kSignatures[] = {{"PK", "a zip archive or .npz file"},
                                              {"\x93NUMPY", "a .npy array"},
                                              {"(dp", "a Python pickle of protocol 0 (save it again with protocol=2)"},
                                              {"\xff\xfe", "UTF-16 text (save it as UTF-8)"},
                                              {"\xfe\xff", "UTF-16 text (save it as UTF-8)"},
                                              {profiler::kTimelineMagic, "a scull timeline"}};
  if (head.empty()) return "empty";
  if (const char* description = DescribeStandIn(head)) return description;
  if (const char* description = DescribeImage(head)) return description;
  if (LooksLikeJsonProgram(head)) return "a Paddle 3 JSON program";
  if (LooksLikeParameters(head)) return "a parameter file";
  if (LooksLikePickle(head)) return "a Python pickle";
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start)) return signature.description;
  }
  const std::string_view text = SkipSpace(head);
  if (text.starts_with("<!") || text.starts_with("<html")) return "a web page (download the file itself)";
  return text.starts_with('{') ? "JSON of another kind" : "of an unknown kind or damaged";
}

const char* DescribeModelFile(std::string_view head) {
  // A record with a LoD: version 0, and a small number of levels in eight bytes.
  const bool has_lod = head.size() > 20 && head.find_first_not_of('\0') == 4 && head.find_first_not_of('\0', 5) >= 12;
  if (LooksLikeParameters(head) || has_lod) return "a parameter file";
  if (LooksLikePickle(head)) return "a pickle, such as parameters are saved in";
  if (LooksLikeJsonProgram(head)) return "a program";
  return LooksLikeOnnx(head) || LooksLikePaddleLite(head) ? "a model" : nullptr;
}

std::string PrefixOf(std::string_view path) {
  for (const std::string_view extension :
       {".pdmodel", ".json", ".pbtxt", ".program", ".pdiparams", ".pdiparams.info", ".pdparams", ".pdopt"}) {
    if (path.ends_with(extension)) return std::string(path.substr(0, path.size() - extension.size()));
  }
  return std::string(path);
}

}  // namespace scull::core
