#include <google/protobuf/text_format.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/backend.h"
#include "framework/compiler/graph/infer_types.h"
#include "framework/program/autodiff/backward.h"
#include "framework/program/io/program_file.h"
#include "framework/program/io/program_from_proto.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "python/bindings/program_data.h"

namespace scull::python {
namespace {

using Names = std::vector<std::string>;

nb::tuple Parse(std::string_view bytes, const std::string& path) {
  // Its ops have another release's meanings, which a ProgramDesc cannot say.
  core::Require(!core::ParseProgram(bytes, path).is_pir,
                "{}: is a Paddle 3 program, which scull.fluid cannot hold; load it with scull.static or scull.load",
                core::Printable(path));
  proto::ProgramDesc desc;
  core::ParseProto(bytes, path, desc);
  return DataFromProto(desc);
}

nb::tuple ParseAny(const nb::bytes& bytes, const nb::bytes& path) {
  const core::Program program = core::ParseProgram(StringOf(bytes), StringOf(path));
  Names parameters;
  for (const auto& [name, var] : program.blocks[0].vars) {
    if (var.is_parameter) parameters.push_back(name);
  }
  proto::ProgramDesc desc;
  core::ParseProto(StringOf(bytes), StringOf(path), desc);
  const nb::tuple data = DataFromProto(desc);
  return nb::make_tuple(program.is_pir ? nb::make_tuple(data[0], kTranslated) : data, parameters);
}

nb::list DeclareOutputs(nb::handle excerpt) {
  nb::list variables;
  for (const auto& [name, var] : core::DeclareOutputs(ProgramFromData(excerpt), *core::CpuBackend().registry)) {
    variables.append(DataOfVariable(name, var));
  }
  return variables;
}

nb::tuple MakeBackward(nb::handle data, const Names& targets, const Names& seeds, const Names& sources,
                       const Names& stopped, bool of_loss) {
  core::Program program = ProgramFromData(data);
  size_t next_op = program.blocks[0].ops.size();
  const core::BackwardRequest request{targets, seeds, sources, {stopped.begin(), stopped.end()}, of_loss};
  const core::Backward backward = core::AppendBackward(program, request, *core::CpuBackend().registry);
  const core::Block& block = program.blocks[0];
  nb::list variables;
  for (const std::string& name : backward.variables) variables.append(DataOfVariable(name, block.vars.at(name)));
  nb::list ops;
  for (const int origin : backward.origins) ops.append(nb::make_tuple(origin, DataOfOp(block.ops[next_op++])));
  nb::list outputs;
  for (const auto& [op, slot, name] : backward.added_outputs) outputs.append(nb::make_tuple(op, slot, name));
  return nb::make_tuple(variables, ops, outputs, backward.gradients);
}

}  // namespace

void BindPrograms(nb::module_& module) {
  module.def("serialize_program", [](nb::handle program) {
    core::Require(nb::cast<int64_t>(program[1]) != kTranslated,
                  "this program came from Paddle 3's JSON, which scull does not write; save its parameters, or call "
                  "static.save_inference_model with the very feeds and results that it was loaded with");
    const proto::ProgramDesc desc = ProtoFromData(program);
    core::Require(desc.ByteSizeLong() <= INT_MAX, "the program is over 2 GiB; make its large constants parameters");
    return BytesOf(desc.SerializeAsString());
  });
  module.def("program_as_text", [](nb::handle program) {
    std::string text;
    google::protobuf::TextFormat::PrintToString(ProtoFromData(program), &text);
    return text;
  });
  module.def("read_program",
             [](const nb::bytes& path) { return Parse(core::ReadFile(StringOf(path)), StringOf(path)); });
  module.def("parse_program", [](const nb::bytes& bytes) { return Parse(StringOf(bytes), "the string"); });
  module.def("read_program_file", [](const nb::bytes& path) { return BytesOf(core::ReadProgramFile(StringOf(path))); });
  module.def("parse_any_program", ParseAny);
  module.attr("TRANSLATED") = kTranslated;
  module.def("decode_attribute", [](const nb::bytes& bytes) {
    proto::OpDesc::Attr attr;
    core::Require(attr.ParseFromString(StringOf(bytes)), "an attribute cannot be bytes; give a string");
    return ValueOf(attr);
  });
  module.def("declare_outputs", DeclareOutputs);
  module.def("make_backward", MakeBackward);
}

}  // namespace scull::python
