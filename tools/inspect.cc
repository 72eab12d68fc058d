#include <map>

#include "api/session.h"
#include "framework/io/model_files.h"
#include "framework/io/parameters.h"
#include "framework/io/program_file.h"
#include "framework/resolve.h"
#include "platform/text.h"
#include "tools/command.h"
#include "tools/shared_flags.h"

namespace scull::tools {
namespace {

using namespace core;

struct Inspection {
  Program program;
  std::vector<std::string> unsupported;
  std::map<std::string, uint64_t> op_counts;
  uint64_t ops = 0;
  std::vector<std::string> parameters;
  uint64_t parameter_bytes = 0;
};

Inspection Inspect(const std::string& path) {
  Inspection found{.program = ReadProgram(path)};
  Program resolved = found.program;
  found.unsupported = ResolveOps(resolved, ParseRelease(FLAGS_paddle_version).value_or(resolved.StampedRelease()),
                                 *CpuBackend().registry);
  for (const Block& block : found.program.blocks) {
    for (const OpDesc& op : block.ops) ++found.op_counts[op.type];
    found.ops += block.ops.size();
  }
  found.parameters = StoredVariableNames(found.program);
  for (const std::string& name : found.parameters) {
    const VarDesc* var = found.program.FindVar(name);
    if (var == nullptr || !var->dtype) continue;
    uint64_t bytes = SizeOf(*var->dtype);
    for (const int64_t dim : var->shape) bytes *= std::max<int64_t>(dim, 0);
    found.parameter_bytes += bytes;
  }
  return found;
}

std::string DeclaredType(const VarDesc* var) {
  return var == nullptr ? "undeclared" : var->dtype ? TensorType{*var->dtype, var->shape}.ToString() : var->unsupported;
}

std::string AsText(const Inspection& found) {
  const Program& program = found.program;
  const int64_t version = program.version;
  std::string text = fmt::format(
      "{}: {}, {}\n", Printable(program.path), Count(program.blocks.size(), "block"),
      version > 0 ? fmt::format("saved by Paddle {}.{}.{}", version / 1000000, version / 1000 % 1000, version % 1000)
                  : "with no version stamp");
  for (const auto& [title, names] : {std::pair("Feeds", program.InputNames()), {"Fetches", program.DefaultFetches()}}) {
    text += fmt::format("\n{}:{}\n", title, names.empty() ? " none" : "");
    for (const std::string& name : names)
      text += fmt::format("  {}  {}\n", Printable(name), DeclaredType(program.FindVar(name)));
  }
  text += fmt::format("\nParameters: {}, {}\n\nOps: {}\n", Count(found.parameters.size(), "tensor"),
                      FormatBytes(static_cast<double>(found.parameter_bytes)), found.ops);
  std::multimap<uint64_t, std::string, std::greater<>> by_count;
  for (const auto& [type, count] : found.op_counts) by_count.emplace(count, type);
  for (const auto& [count, type] : by_count) text += fmt::format("  {:>5}  {}\n", count, Printable(type));
  return text + (found.unsupported.empty() ? "\nUnsupported: none\n"
                                           : "\nUnsupported:\n  " + Join(found.unsupported, "\n  ") + "\n");
}

void WriteVariables(const Program& program, const char* key, const std::vector<std::string>& names, JsonWriter& json) {
  json.Key(key).BeginArray();
  for (const std::string& name : names) {
    json.BeginObject().Key("name").String(name);
    if (const VarDesc* var = program.FindVar(name); var != nullptr && var->dtype) {
      json.Key("dtype").String(NameOf(*var->dtype)).Key("shape").BeginArray();
      for (const int64_t dim : var->shape) json.Int(dim);
      json.EndArray();
    }
    json.EndObject();
  }
  json.EndArray();
}

void WriteJson(const Inspection& found, TextSink sink) {
  const Program& program = found.program;
  JsonWriter json(sink);
  json.BeginObject().Key("program").String(program.path).Key("version").Int(program.version);
  WriteVariables(program, "feeds", program.InputNames(), json);
  WriteVariables(program, "fetches", program.DefaultFetches(), json);
  WriteVariables(program, "parameters", found.parameters, json);
  json.Key("parameter_bytes").Count(found.parameter_bytes).Key("ops").BeginObject();
  for (const auto& [type, count] : found.op_counts) json.Key(type).Count(count);
  json.EndObject().Key("unsupported").BeginArray();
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

void Run(const std::vector<std::string>& operands) {
  RequireChoice("format", FLAGS_format, {"text", "json", "pbtxt", "dot"});
  CheckFlag("paddle_version", [] { ParseRelease(FLAGS_paddle_version); });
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
          "Shows a program's feeds, fetches, parameters and ops, and what scull cannot run.",
          {{"format", "text|json|pbtxt|dot", "pbtxt is the whole program as text, and dot its graph for Graphviz."},
           {"paddle_version", "1.8|2.6|3.3"}},
          Run};
}

}  // namespace scull::tools
