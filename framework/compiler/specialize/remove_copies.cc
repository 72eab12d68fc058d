#include "framework/compiler/specialize/remove_copies.h"

namespace scull::core {
namespace {

// A smaller slice is copied, so that it does not keep the whole alive.
constexpr size_t kSmallestShare = 8;

class CopyRemoval {
 public:
  CopyRemoval(const CompiledGraph& compiled, const InferredTypes& inferred, bool is_parallel)
      : compiled_(compiled), inferred_(inferred), is_parallel_(is_parallel), lodgings_(LodgeApart(compiled)) {}

  void Consider(const Node& node, const Alias& alias) {
    const ValueId output = node.outputs[0][alias.output];
    const int from = compiled_.dependencies.buffer_of[node.inputs[0][alias.input]];
    const int to = compiled_.dependencies.buffer_of[output];
    if (from == to || !IsMovable(from)) return;
    if (compiled_.graph.values[output].kind == ValueKind::kResult) {
      Lodging& whole = lodgings_[SameBytesAs(from)];
      if (whole.host == SameBytesAs(from) && whole.result < 0) whole.result = compiled_.graph.values[output].position;
    } else if (is_parallel_ || !IsMovable(to)) {
      return;
    } else if (BytesOf(to) <= BytesOf(from)) {
      if (BytesOf(to) * kSmallestShare >= BytesOf(from)) Lodge(to, from, alias.offset);
    } else if (const int part = SameBytesAs(from); lodgings_[part].host == part) {
      Lodge(part, to, -alias.offset);
    }
  }

  std::vector<Lodging> Finish() {
    for (int buffer = 0; buffer < std::ssize(lodgings_); ++buffer) Resolve(buffer);
    return std::move(lodgings_);
  }

 private:
  const TensorType& TypeOf(int buffer) const {
    return inferred_.types[compiled_.dependencies.buffers[buffer].values[0]];
  }
  size_t BytesOf(int buffer) const { return TypeOf(buffer).bytes(); }

  bool IsMovable(int index) const {
    const Buffer& buffer = compiled_.dependencies.buffers[index];
    return buffer.kind == ValueKind::kTemporary && !buffer.is_kept && TypeOf(index).form == Form::kDense &&
           BytesOf(index) > 0;
  }

  // A buffer that fills its host moves with it.
  int SameBytesAs(int buffer) const {
    const int host = lodgings_[buffer].host;
    return BytesOf(host) == BytesOf(buffer) ? host : buffer;
  }

  void Lodge(int guest, int host, int64_t offset) {
    host = SameBytesAs(host);
    lodgings_[guest].host = host;
    lodgings_[guest].offset = offset;
    lodgings_[host].has_guests = true;
  }

  // Points the buffer, and all on the way, at the outermost host.
  void Resolve(int buffer) {
    path_.clear();
    for (; lodgings_[buffer].host != buffer; buffer = lodgings_[buffer].host) path_.push_back(buffer);
    size_t offset = 0;
    for (auto guest = path_.rbegin(); guest != path_.rend(); ++guest) {
      offset += lodgings_[*guest].offset;
      lodgings_[*guest] = {.host = buffer, .offset = offset, .result = lodgings_[buffer].result};
    }
  }

  const CompiledGraph& compiled_;
  const InferredTypes& inferred_;
  const bool is_parallel_;
  std::vector<Lodging> lodgings_;
  std::vector<int> path_;
};

}  // namespace

std::vector<Lodging> LodgeApart(const CompiledGraph& compiled) {
  std::vector<Lodging> lodgings(compiled.dependencies.buffers.size());
  for (int buffer = 0; buffer < std::ssize(lodgings); ++buffer) lodgings[buffer].host = buffer;
  return lodgings;
}

std::vector<Lodging> RemoveCopies(const CompiledGraph& compiled, const InferredTypes& inferred, const Fusions& fusions,
                                  bool is_parallel) {
  CopyRemoval removal(compiled, inferred, is_parallel);
  for (int index = 0; index < std::ssize(compiled.steps); ++index) {
    const Node& node = compiled.graph.nodes[index];
    if (node.def->aliases == nullptr || node.is_dynamic || fusions.Of(index) != nullptr) continue;
    node.def->aliases({node, inferred.types.data(), inferred.plans[index]},
                      [&](const Alias& alias) { removal.Consider(node, alias); });
  }
  return removal.Finish();
}

}  // namespace scull::core
