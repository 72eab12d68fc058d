#include <map>

#include "api/session.h"
#include "framework/program/io/model_files.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "platform/error.h"
#include "platform/text.h"
#include "tools/command.h"
#include "tools/flops.h"
#include "tools/random_inputs.h"
#include "tools/shared_flags.h"

namespace scull::tools {
namespace {

using namespace core;

struct Parameter {
  std::string name;
  const VarDesc* var;
  uint64_t elements = 0;
  uint64_t bytes = 0;
};

struct Inspection {
  std::unique_ptr<const Program> program;  // As it was written. The parameters point into it.
  std::vector<std::string> unsupported;
  std::map<std::string, uint64_t> op_counts;
  uint64_t ops = 0;
  std::vector<Parameter> parameters;
  uint64_t parameter_elements = 0;
  uint64_t parameter_bytes = 0;
  std::optional<Flops> flops;
  std::string flops_note;  // What they were counted for, or why they could not be.
};

void InspectParameters(Inspection& found) {
  for (const std::string& name : StoredVariableNames(*found.program)) {
    Parameter& parameter = found.parameters.emplace_back(Parameter{name, &StoredVariable(*found.program, name)});
    if (!parameter.var->dtype) continue;
    parameter.elements = 1;
    for (const int64_t dim : parameter.var->shape) parameter.elements *= std::max<int64_t>(dim, 0);
    parameter.bytes = parameter.elements * SizeOf(*parameter.var->dtype);
    found.parameter_elements += parameter.elements;
    found.parameter_bytes += parameter.bytes;
  }
}

void InspectFlops(const std::shared_ptr<const Program>& resolved, Inspection& found) {
  try {
    const InputTypeMap inputs = InputTypes(*resolved, ParseShapes(FLAGS_shape));
    found.flops = CountFlops(resolved, inputs);
    found.flops_note = inputs.empty() ? "with no inputs" : "for " + DescribeInputs(inputs);
  } catch (const Error& error) {
    if (!FLAGS_shape.empty()) throw;
    found.flops_note = error.what();
    return;
  }
  if (found.flops->uncounted_ops == 0) return;
  found.flops_note +=
      fmt::format("; that leaves out {} whose work depends on data", Count(found.flops->uncounted_ops, "op"));
}

// An op that refuses its inputs in the same words at several sizes does so for their types or ranks. The small sizes
// are for text recognisers, which declare no height but work at only one.
std::optional<std::string> RefusalAtAnySize(const std::shared_ptr<const Program>& resolved) {
  const auto refusal_at = [&](int64_t size) -> std::optional<std::string> {
    Shapes shapes;
    for (const std::string& name : resolved->InputNames()) {
      const VarDesc* var = resolved->FindVar(name);
      if (var == nullptr || var->lod_level > 0) continue;
      Shape& shape = shapes[name];
      for (const int64_t dim : var->shape) shape.push_back(dim < 0 ? size : dim);
    }
    try {
      CountFlops(resolved, InputTypes(*resolved, shapes));
    } catch (const Error& error) {
      if (!error.details().operands.empty()) return error.details().place + ": " + error.details().cause;
    }
    return std::nullopt;
  };
  std::optional<std::string> refusal = refusal_at(320);
  for (const int64_t size : {32, 48, 64, 224, 608}) {
    if (!refusal || refusal != refusal_at(size)) return std::nullopt;
  }
  return refusal;
}

Inspection Inspect(const std::string& path) {
  Inspection found{.program = std::make_unique<Program>(ReadProgram(path))};
  for (const Block& block : found.program->blocks) {
    for (const OpDesc& op : block.ops) ++found.op_counts[op.type];
    found.ops += block.ops.size();
  }
  InspectParameters(found);
  const auto resolved = std::make_shared<Program>(*found.program);
  found.unsupported = ResolveOps(*resolved, ParseRelease(FLAGS_paddle_version).value_or(resolved->StampedRelease()),
                                 *CpuBackend().registry);
  if (found.unsupported.empty()) {
    InspectFlops(resolved, found);
    if (const auto refusal = found.flops ? std::nullopt : RefusalAtAnySize(resolved)) found.unsupported = {*refusal};
  } else {
    found.flops_note = "they depend on what is unsupported";
  }
  return found;
}

std::string DeclaredType(const VarDesc* var) {
  if (var == nullptr) return "undeclared";
  if (!var->dtype) return var->unsupported;
  return TensorType{*var->dtype, var->shape}.ToString() +
         (var->lod_level > 0 ? " with " + Count(var->lod_level, "LoD level") : "");
}

std::string Origin(const Program& program) {
  const int64_t version = program.version;
  if (program.is_pir) return "translated from Paddle 3's JSON";
  if (version <= 0) return "with no version stamp";
  return fmt::format("saved by Paddle {}.{}.{}", version / 1000000, version / 1000 % 1000, version % 1000);
}

// "11.7 M".
std::string Abbreviated(uint64_t count) {
  if (count < 1000) return std::to_string(count);
  auto scaled = static_cast<double>(count) / 1000;
  const char* prefix = "kMGTPE";
  while (scaled >= 999.5) {
    scaled /= 1000;
    ++prefix;
  }
  return fmt::format("{:.3g} {}", scaled, *prefix);
}

std::string ParametersAsText(const Inspection& found) {
  constexpr size_t kShown = 5;
  std::string text =
      fmt::format("\nParameters: {}, {}, {} values\n", Count(found.parameters.size(), "tensor"),
                  FormatBytes(static_cast<double>(found.parameter_bytes)), Abbreviated(found.parameter_elements));
  std::vector<Parameter> largest = found.parameters;
  std::ranges::stable_sort(largest, std::greater(), &Parameter::bytes);
  largest.resize(std::min(largest.size(), kShown));
  for (const Parameter& parameter : largest) {
    text += fmt::format("  {:>10}  {}  {}\n", FormatBytes(static_cast<double>(parameter.bytes)),
                        Printable(parameter.name), DeclaredType(parameter.var));
  }
  if (found.parameters.size() > kShown) text += "  and smaller ones, which --format=json lists\n";
  return text;
}

std::string OpsAsText(const Inspection& found) {
  std::string text = fmt::format("\nOps: {}\n", found.ops);
  std::multimap<uint64_t, std::string, std::greater<>> by_count;
  for (const auto& [type, count] : found.op_counts) by_count.emplace(count, type);
  for (const auto& [count, type] : by_count) {
    text += found.flops && found.flops->by_op.contains(type)
                ? fmt::format("  {:>5}  {:<32}{:>7} FLOPs\n", count, type, Abbreviated(found.flops->by_op.at(type)))
                : fmt::format("  {:>5}  {}\n", count, Printable(type));
  }
  if (!found.flops) return text + "\nFLOPs: unknown; " + found.flops_note + "\n";
  return text + fmt::format("\nFLOPs: {}{} a step, {}\n", found.flops->uncounted_ops > 0 ? "at least " : "",
                            Abbreviated(found.flops->total), found.flops_note);
}

std::string AsText(const Inspection& found) {
  const Program& program = *found.program;
  std::string text =
      fmt::format("{}: {}, {}\n", Printable(program.path), Count(program.blocks.size(), "block"), Origin(program));
  for (const auto& [title, names] : {std::pair("Feeds", program.InputNames()), {"Fetches", program.DefaultFetches()}}) {
    text += fmt::format("\n{}:{}\n", title, names.empty() ? " none" : "");
    for (const std::string& name : names)
      text += fmt::format("  {}  {}\n", Printable(name), DeclaredType(program.FindVar(name)));
  }
  return text + ParametersAsText(found) + OpsAsText(found) +
         (found.unsupported.empty() ? "\nUnsupported: none\n"
                                    : "\nUnsupported:\n  " + Join(found.unsupported, "\n  ") + "\n");
}

// Leaves the object open.
JsonWriter& BeginVariable(const std::string& name, const VarDesc* var, JsonWriter& json) {
  json.BeginObject().Key("name").String(name);
  if (var == nullptr || !var->dtype) return json;
  json.Key("dtype").String(NameOf(*var->dtype)).Key("shape").BeginArray();
  for (const int64_t dim : var->shape) json.Int(dim);
  json.EndArray();
  return var->lod_level > 0 ? json.Key("lod_level").Int(var->lod_level) : json;
}

void WriteFlops(const Inspection& found, JsonWriter& json) {
  json.Key("flops_note").String(found.flops_note).Key("flops");
  if (!found.flops) {
    json.Null().Key("flops_by_op").Null().Key("flops_uncounted_ops").Null();
    return;
  }
  json.Int(found.flops->total).Key("flops_by_op").BeginObject();
  for (const auto& [type, flops] : found.flops->by_op) json.Key(type).Int(flops);
  json.EndObject().Key("flops_uncounted_ops").Count(found.flops->uncounted_ops);
}

void WriteJson(const Inspection& found, TextSink sink) {
  const Program& program = *found.program;
  JsonWriter json(sink);
  json.BeginObject().Key("program").String(program.path).Key("version").Int(program.version);
  for (const auto& [key, names] : {std::pair("feeds", program.InputNames()), {"fetches", program.DefaultFetches()}}) {
    json.Key(key).BeginArray();
    for (const std::string& name : names) BeginVariable(name, program.FindVar(name), json).EndObject();
    json.EndArray();
  }
  json.Key("parameters").BeginArray();
  for (const Parameter& parameter : found.parameters) {
    BeginVariable(parameter.name, parameter.var, json).Key("bytes").Count(parameter.bytes).EndObject();
  }
  json.EndArray().Key("parameter_bytes").Count(found.parameter_bytes).Key("ops").BeginObject();
  for (const auto& [type, count] : found.op_counts) json.Key(type).Count(count);
  json.EndObject();
  WriteFlops(found, json);
  json.Key("unsupported").BeginArray();
  for (const std::string& problem : found.unsupported) json.String(problem);
  json.EndArray().EndObject();
}

std::string DotString(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : Printable(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c == '&' ? "&amp;" : std::string(1, c);
  }
  return quoted + '"';
}

// Block 0, with an edge from each op to those that read what it wrote.
std::string AsDot(const Program& program) {
  std::string text = "digraph program {\n  node [shape=box];\n";
  std::map<std::string, size_t> writer;
  const std::vector<OpDesc>& ops = program.blocks[0].ops;
  for (size_t index = 0; index < ops.size(); ++index) {
    text += fmt::format("  op{} [label={}];\n", index, DotString(ops[index].type));
    for (const auto& [slot, names] : ops[index].inputs) {
      for (const std::string& name : names) {
        if (writer.contains(name))
          text += fmt::format("  op{} -> op{} [label={}];\n", writer[name], index, DotString(name));
      }
    }
    for (const auto& [slot, names] : ops[index].outputs) {
      for (const std::string& name : names) writer[name] = index;
    }
  }
  return text + "}\n";
}

void RunInspect(const std::vector<std::string>& operands) {
  RequireChoice("format", FLAGS_format, {"text", "json", "pbtxt", "dot"});
  CheckFlag("paddle_version", [] { ParseRelease(FLAGS_paddle_version); });
  CheckFlag("shape", [] { ParseShapes(FLAGS_shape); });
  const std::string path = FindPrograms(operands[0]).main;
  WriteOutput("", [&](TextSink sink) {
    if (FLAGS_format == "json") return WriteJson(Inspect(path), sink);
    sink(FLAGS_format == "pbtxt" ? ProgramFileAsText(path)
         : FLAGS_format == "dot" ? AsDot(ReadProgram(path))
                                 : AsText(Inspect(path)));
  });
}

}  // namespace

Command InspectCommand() {
  return {"inspect",
          "MODEL",
          "Shows a program's feeds, fetches, parameters, ops and FLOPs, and what scull cannot run.",
          {{"format", "text|json|pbtxt|dot", "pbtxt is the whole program as text, and dot its graph for Graphviz."},
           {"shape", "'x:1,3,224,224;y:1'", "The shapes to count FLOPs for, where the program does not declare them."},
           {"paddle_version", "1.8|2.6|3.3"}},
          RunInspect};
}

}  // namespace scull::tools
