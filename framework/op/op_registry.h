// Ops by type. Fill it before handing it to an executor.
#pragma once

#include <map>

#include "framework/op/op_def.h"

namespace scull::core {

class OpRegistry {
 public:
  void Add(OpDef op);
  void AddKernel(std::string_view type, const Kernel& kernel);
  void AddEarlyRewrite(std::string_view type, Rewrite rewrite);
  void AddRewrite(std::string_view type, Rewrite rewrite);
  OpDef& ToAmend(std::string_view type);

  const OpDef* Find(std::string_view type) const;
  // For ops that the framework itself inserts.
  const OpDef& Get(std::string_view type) const;
  const std::map<std::string, OpDef, std::less<>>& ops() const { return ops_; }

 private:
  std::map<std::string, OpDef, std::less<>> ops_;
};

}  // namespace scull::core
