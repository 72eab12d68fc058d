#include "framework/op/op_registry.h"

#include <glog/logging.h>

namespace scull::core {

void OpRegistry::Add(OpDef op) {
  op.inputs.emplace_back("attribute", kSizes | kList);
  CHECK(op.infer_shape != nullptr || op.sizes_outputs) << op.type << " has no shape rule";
  const std::string type = op.type;
  CHECK(ops_.emplace(type, std::move(op)).second) << type << " is registered twice";
}

void OpRegistry::AddKernel(std::string_view type, const Kernel& kernel) {
  const auto found = ops_.find(type);
  CHECK(found != ops_.end()) << "a kernel for the unknown op " << type;
  found->second.kernels.push_back(kernel);
}

const OpDef* OpRegistry::Find(std::string_view type) const {
  const auto found = ops_.find(type);
  return found == ops_.end() ? nullptr : &found->second;
}

const OpDef& OpRegistry::Get(std::string_view type) const {
  const OpDef* op = Find(type);
  CHECK(op != nullptr) << type << " is not registered";
  return *op;
}

}  // namespace scull::core
