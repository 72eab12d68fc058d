#include "tests/support/network.h"

#include <cmath>

namespace scull::core {

std::string Network::Input(const Shape& shape) {
  std::string name = fmt::format("x{}", ++names_);
  Feed(name, Random(shape, names_));
  return name;
}

std::string Network::Parameter(const Shape& shape, double bound) {
  std::string name = fmt::format("w{}", ++names_);
  State(name, Random(shape, names_, -bound, bound));
  return name;
}

std::string Network::Add(const std::string& type, Arguments inputs, Attributes attrs, const char* output) {
  std::string name = fmt::format("{}{}", type, ++names_);
  Op(type, std::move(inputs), {{output, {name}}}, std::move(attrs));
  return name;
}

std::string Network::Unary(const std::string& type, const std::string& x, Attributes attrs) {
  return Add(type, {{"X", {x}}}, std::move(attrs));
}

std::string Network::Binary(const std::string& operation, const std::string& x, const std::string& y, int64_t axis) {
  return Add("elementwise_" + operation, {{"X", {x}}, {"Y", {y}}}, {{"axis", axis}});
}

std::string Network::Conv(const std::string& x, const Shape& filter, int64_t stride, int64_t groups) {
  const std::string weights = Parameter(filter, std::sqrt(3.0 / static_cast<double>(filter.Product(1, 4))));
  return Add(
      groups > 1 ? "depthwise_conv2d" : "conv2d", {{"Input", {x}}, {"Filter", {weights}}},
      {{"strides", IntList{stride, stride}}, {"paddings", IntList{filter[2] / 2, filter[3] / 2}}, {"groups", groups}},
      "Output");
}

std::string Network::Matmul(const std::string& x, const std::string& y, bool transposes_y) {
  return Add("matmul_v2", {{"X", {x}}, {"Y", {y}}}, {{"trans_y", int64_t{transposes_y}}});
}

std::string Network::Linear(const std::string& x, int64_t inputs, int64_t outputs) {
  const std::string product = Matmul(x, Parameter({inputs, outputs}, std::sqrt(3.0 / static_cast<double>(inputs))));
  return Binary("add", product, Parameter({outputs}));
}

std::vector<std::string> StepNames(TestProgram& program, const std::vector<std::string>& fetches, int threads) {
  const std::shared_ptr<const Plan> plan = program.Lower(fetches, {.threads = threads});
  std::vector<std::string> names(plan->instructions.size());
  for (int index = 0; index < std::ssize(names); ++index) names[index] = plan->NameOf(index);
  return names;
}

void ExpectSameWithoutPasses(TestProgram& program, Executor& executor, const std::vector<std::string>& fetches,
                             double tolerance) {
  const std::vector<Array> first = program.Run(executor, fetches, Builtins());
  const std::vector<Array> second = program.Run(executor, fetches, Builtins());
  const std::vector<Array> plain = program.Run(fetches, {.threads = 1, .passes = PassSet::Parse("none")});
  for (size_t i = 0; i < fetches.size(); ++i) {
    EXPECT_TRUE(Agrees(first[i], plain[i], tolerance)) << fetches[i];
    EXPECT_TRUE(Agrees(second[i], first[i], 0)) << fetches[i];
  }
}

void ExpectSameWithoutPasses(TestProgram& program, const std::vector<std::string>& fetches, double tolerance) {
  for (const auto& [threads, scheduling] :
       {std::pair(1, Scheduling::kInOrder), std::pair(3, Scheduling::kInOrder), std::pair(3, Scheduling::kParallel)}) {
    Executor executor(Builtins(), program.scope, {.threads = threads, .scheduling = scheduling});
    ExpectSameWithoutPasses(program, executor, fetches, tolerance);
  }
}

}  // namespace scull::core
