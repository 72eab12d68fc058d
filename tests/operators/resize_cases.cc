#include <cmath>
#include <limits>

#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

void AddNearest(OpCases& cases) {
  const char* op = "nearest_interp_v2";
  const Array in = Random({2, 11, 20, 17});
  Array doubled{{2, 11, 40, 51}};
  for (const Shape& at : doubled.Indices()) doubled[at] = in[{at[0], at[1], at[2] / 2, at[3] / 3}];
  const Array row = {{1, 1, 1, 3}, {1, 2, 3}};
  const Array five = {{1, 1, 1, 5}, {1, 1, 2, 2, 3}};
  cases.insert(
      cases.end(),
      {
          {op,
           "ScaleBeatsSize",
           {{"X", in}},
           {{"scale", std::vector{2.0, 3.0}}, {"out_h", 1}, {"out_w", 1}, {"align_corners", 0}},
           {{"Out", doubled}}},
          {op,
           "CornersAlignedByDefault",
           {{"X", row}},
           {{"out_h", 1}, {"out_w", 5}},
           {{"Out", {{1, 1, 1, 5}, {1, 2, 2, 3, 3}}}}},
          {op, "OutSize", {{"X", row}, {"OutSize", Ints({2}, {1, 5})}}, {{"align_corners", 0}}, {{"Out", five}}},
          {op,
           "SizeTensorBeatsAll",
           {{"X", row}, {"SizeTensor", Ints({1}, {1})}, {"SizeTensor", Ints({1}, {5})}, {"Scale", {{1}, {9}}}},
           {{"align_corners", 0}},
           {{"Out", five}}},
          {op, "NoSize", {{"X", row}}, {}, {}, "give a positive size or scale"},
      });
}

// Blending is exact on a plane, so the answer is the plane at each source point.
double Plane(const Shape& at, double y, double x) { return (static_cast<double>(at[0] - at[1]) + y - x / 2) / 16; }

Array PlaneImage(const Shape& shape) {
  Array image{shape};
  for (const Shape& at : image.Indices()) image[at] = Plane(at, static_cast<double>(at[2]), static_cast<double>(at[3]));
  return image;
}

OpCase Bilinear() {
  Array out{{3, 19, 33, 21}};
  for (const Shape& at : out.Indices())
    out[at] = Plane(at, static_cast<double>(at[2]) / 4, static_cast<double>(at[3]) / 2);
  return {"bilinear_interp_v2",
          "OnThreads",
          {{"X", PlaneImage({3, 19, 9, 11})}},
          {{"out_h", 33}, {"out_w", 21}},
          {{"Out", out}}};
}

OpCase Sampler() {
  const Array grid = Random({3, 17, 21, 2});
  Array out{{3, 19, 17, 21}};
  for (const Shape& at : out.Indices()) {
    out[at] = Plane(at, 4 * (grid[{at[0], at[2], at[3], 1}] + 1), 5 * (grid[{at[0], at[2], at[3], 0}] + 1));
  }
  return {.op = "grid_sampler",
          .name = "OnThreads",
          .inputs = {{"X", PlaneImage({3, 19, 9, 11})}, {"Grid", grid}},
          .want = {{"Output", out}},
          .smooth = false};
}

}  // namespace

OpCases ResizeCases() {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Array image = Random({1, 1, 2, 2});
  OpCases cases = {
      Bilinear(),
      Sampler(),
      {.op = "grid_sampler",
       .name = "WildPointsAreOutside",
       .inputs = {{"X", image}, {"Grid", {{1, 1, 3, 2}, {std::nan(""), 0, 0, -kInfinity, 1e30, 1e30}}}},
       .want = {{"Output", {{1, 1, 1, 3}, {0, 0, 0}}}},
       .smooth = false},
      {"grid_sampler", "WrongGrid", {{"X", image}, {"Grid", Random({1, 2, 2, 3})}}, {}, {}, "it must be [1, 2, 2, 2]"},
      {"affine_grid",
       "WrongTheta",
       {{"Theta", Random({1, 3, 2})}},
       {{"output_shape", IntList{1, 1, 2, 2}}},
       {},
       "it must be [1, 2, 3]"},
      {"affine_grid", "NoShape", {{"Theta", Random({1, 2, 3})}}, {}, {}, "the output shape has 0 values"},
      {"bilinear_interp_v2",
       "OneSize",
       {{"X", image}, {"OutSize", Ints({1}, {3})}},
       {},
       {},
       "the output size has 1 values; it must have 2"},
      {"bicubic_interp_v2",
       "Integers",
       {{"X", Ints({1, 1, 1, 1}, {1})}},
       {{"out_h", 2}, {"out_w", 2}},
       {},
       "only the nearest method takes"},
  };
  AddNearest(cases);
  return cases;
}

}  // namespace scull::core
