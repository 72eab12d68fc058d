#include "framework/program/folded_ops.h"

#include <optional>

#include "platform/error.h"

namespace scull::core {
namespace {

constexpr const char* kFoldedActivation = "fuse_activation";

std::optional<OpDesc> ActivationIn(const Attributes& attrs) {
  const std::string name = attrs.String(kFoldedActivation, "");
  const double alpha = attrs.Double("fuse_alpha", 0);
  const double beta = attrs.Double("fuse_beta", 0);
  if (name == "leaky_relu") return OpDesc{.type = name, .attrs = {{"alpha", alpha}}};
  if (name == "hard_sigmoid") return OpDesc{.type = name, .attrs = {{"slope", alpha}, {"offset", beta}}};
  if (name == "clip") return OpDesc{.type = name, .attrs = {{"min", alpha}, {"max", beta}}};
  if (name == "relu6" && (alpha == 6 || beta == 6)) return OpDesc{.type = name};  // Releases differ in which holds it.
  if (name == "swish" && alpha == 1) return OpDesc{.type = name};
  if (name == "gelu_erf") return OpDesc{.type = "gelu"};
  if (name == "gelu_tanh") return OpDesc{.type = "gelu", .attrs = {{"approximate", int64_t{1}}}};
  for (const char* plain : {"abs", "gelu", "hard_swish", "mish", "relu", "sigmoid", "sqrt", "tanh"}) {
    if (name == plain) return OpDesc{.type = name};
  }
  return std::nullopt;
}

// The op that is to follow `op`, which loses the attribute.
std::optional<OpDesc> TakeActivation(OpDesc& op) {
  const auto output = op.outputs.find("Output");
  if (!op.type.ends_with("conv2d") || output == op.outputs.end()) return std::nullopt;
  // Only oneDNN's kernel reads the attribute.
  if (!op.attrs.Bool("use_mkldnn", false)) op.attrs.Erase(kFoldedActivation);
  std::optional<OpDesc> activation = ActivationIn(op.attrs);
  if (!activation) return std::nullopt;
  op.attrs.Erase(kFoldedActivation);
  activation->inputs["X"] = activation->outputs["Out"] = output->second;
  activation->name_scope = op.name_scope;
  activation->source_line = op.source_line;
  return activation;
}

}  // namespace

void UnfoldActivations(std::vector<OpDesc>& ops) {
  std::vector<OpDesc> unfolded;
  unfolded.reserve(ops.size());
  for (OpDesc& op : ops) {
    std::optional<OpDesc> activation;
    try {
      activation = TakeActivation(op);
    } catch (const Error&) {
      op.attrs.Set(kFoldedActivation, "malformed");  // Resolving refuses it, and says which op it is.
    }
    unfolded.push_back(std::move(op));
    if (activation) unfolded.push_back(std::move(*activation));
  }
  ops = std::move(unfolded);
}

void RequireNothingFolded(const Attributes& attrs) {
  const auto refuse_if = [](bool is_set, const char* name) {
    Require(!is_set, "the attribute {} is not supported; export the model without Paddle's fusions", name);
  };
  refuse_if(!attrs.String(kFoldedActivation, "").empty(), kFoldedActivation);
  refuse_if(attrs.Double("fused_output_scale", 1) != 1, "fused_output_scale");
  for (const char* name : {"fused_reshape2_shape", "fused_squeeze2_axes", "fused_unsqueeze2_axes"})
    refuse_if(!attrs.Ints(name).empty(), name);
}

}  // namespace scull::core
