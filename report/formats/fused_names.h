// A fused row is named by all of its ops, joined by "+", which can take hundreds of characters. People get its main op
// and a count: "conv2d+7 ops". Views hold the whole names, and those are replaced as text is written, wherever they
// are.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace scull::core {

class FusedNames {
 public:
  // A name of up to three ops, such as conv2d+batch_norm+relu, is short enough and says more, so it stays.
  void Add(const std::string& whole, const std::string& main_op);
  void Add(FusedNames others) { main_ops_.merge(others.main_ops_); }

  // Rows of one name may differ in which op does most of their work, so a caller that knows it can say so.
  std::string Shorten(std::string_view text, std::string_view main_op = "") const;

 private:
  std::map<std::string, std::string, std::less<>> main_ops_;  // By the whole name.
};

}  // namespace scull::core
