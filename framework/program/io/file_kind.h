#pragma once

#include <string>
#include <string_view>

namespace scull::core {

// How much of a file is enough to tell its kind.
inline constexpr size_t kHeadBytes = 4096;

// What a file that starts with `head` seems to be, for telling a user who passed the wrong one: "a zip archive".
std::string DescribeContent(std::string_view head);

// Whether it is something that people take for a model, or that has one inside: an archive, another format, a pointer.
bool StandsInForAModel(std::string_view head);

// Whether it starts with a tensor as Paddle saves parameters.
bool LooksLikeParameters(std::string_view head);
bool LooksLikePickle(std::string_view head);
bool LooksLikeJsonProgram(std::string_view head);

// "a parameter file" and the like, for parameters, a JSON program, or another runtime's model. Null for anything else.
const char* DescribeModelFile(std::string_view head);

inline constexpr const char* kImageRemedy =
    "and a model takes tensors that its application has decoded, resized and normalised. Run that application on "
    "scull instead: scull exec -- python app.py. With --keep_feeds=DIR, that also saves the tensors for --feed";

// Throws if it is a picture or a document, which people try as a feed. The error starts with `subject`.
void RequireNoImage(std::string_view head, std::string_view subject);

// What the paths of a model's files have in common: "a/model" for "a/model.pdiparams", and for "a/model".
std::string PrefixOf(std::string_view path);

}  // namespace scull::core
