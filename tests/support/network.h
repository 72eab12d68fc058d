#pragma once

#include "tests/support/test_program.h"

namespace scull::core {

using IntList = std::vector<int64_t>;

// Builds a program layer by layer. Each call returns the name of its output, and values keep a size of about 1.
class Network : public TestProgram {
 public:
  std::string Input(const Shape& shape);
  std::string Parameter(const Shape& shape, double bound = 1);
  std::string Add(const std::string& type, Arguments inputs, Attributes attrs = {}, const char* output = "Out");

  std::string Unary(const std::string& type, const std::string& x, Attributes attrs = {});
  std::string Binary(const std::string& operation, const std::string& x, const std::string& y, int64_t axis = -1);
  // `filter` is [outputs, inputs / groups, side, side], and the padding is half the side.
  std::string Conv(const std::string& x, const Shape& filter, int64_t stride = 1, int64_t groups = 1);
  std::string Matmul(const std::string& x, const std::string& y, bool transposes_y = false);
  std::string Linear(const std::string& x, int64_t inputs, int64_t outputs);

 private:
  int names_ = 0;
};

// What the profile would call each step.
std::vector<std::string> StepNames(TestProgram& program, const std::vector<std::string>& fetches, int threads = 1);

// Runs twice, so that what the first run leaves behind counts too, and needs both to give the same bits.
void ExpectSameWithoutPasses(TestProgram& program, Executor& executor, const std::vector<std::string>& fetches,
                             double tolerance = 1e-5);
// On one thread, and on three in order and in parallel.
void ExpectSameWithoutPasses(TestProgram& program, const std::vector<std::string>& fetches, double tolerance = 1e-5);

}  // namespace scull::core
