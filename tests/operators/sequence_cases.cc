// What the sequence ops, losses and optimizers refuse. Paddle's stored answers cover what they compute.
#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

OpCase Refused(const char* op, const char* name, std::multimap<std::string, Array> inputs, Attributes attrs,
               const char* error) {
  return {op, name, std::move(inputs), std::move(attrs), {}, error};
}

Array Longs(const Shape& shape, std::vector<double> values) { return Ints(shape, std::move(values), DataType::kInt64); }

OpCase BadRnn(const char* name, const Shape& hidden_matrix, double length, const char* error) {
  return Refused("rnn", name,
                 {{"Input", Random({2, 1, 3})},
                  {"PreState", Random({1, 1, 2})},
                  {"WeightList", Random({2, 3})},
                  {"WeightList", Random(hidden_matrix)},
                  {"WeightList", Random({2})},
                  {"WeightList", Random({2})},
                  {"SequenceLength", Ints({1}, {length})}},
                 {{"hidden_size", 2}}, error);
}

OpCase BadCrf(const char* name, double length, double tag, const char* error) {
  return Refused("linear_chain_crf", name,
                 {{"Emission", Random({1, 2, 3})},
                  {"Transition", Random({5, 3})},
                  {"Label", Longs({1, 2}, {0, tag})},
                  {"Length", Longs({1}, {length})}},
                 {}, error);
}

}  // namespace

OpCases SequenceCases() {
  const Array table = Random({3, 2});
  const Array chances = Random({2, 3}, 0, 0.1, 1);
  const Array rate = Random({1});
  return {
      Refused("lookup_table", "IdTooLarge", {{"W", table}, {"Ids", Longs({2, 1}, {0, 3})}}, {},
              "id 1 is 3 but the table has 3 rows"),
      Refused("lookup_table", "WideIds", {{"W", table}, {"Ids", Longs({1, 2}, {0, 1})}}, {}, "last size must be 1"),
      Refused("lookup_table_v2", "NegativeId", {{"W", table}, {"Ids", Longs({1}, {-1})}}, {}, "id 0 is -1"),
      Refused("lookup_table_v2", "FloatIds", {{"W", table}, {"Ids", rate}}, {}, "Ids is float32"),
      Refused("lookup_table_v2_grad", "IdTooLarge",
              {{"W", table}, {"Ids", Longs({1}, {3})}, {"Out@GRAD", Random({1, 2})}}, {{"is_sparse", 1}}, "id 0 is 3"),
      Refused("get_tensor_from_selected_rows", "Dense", {{"X", table}}, {}, "X is dense"),
      Refused("lstm", "NoLod", {{"Input", Random({2, 4})}, {"Weight", Random({1, 4})}, {"Bias", Random({1, 7})}}, {},
              "Input has no LoD"),
      Refused("lstm", "NoPeepholes", {{"Input", Random({2, 4})}, {"Weight", Random({1, 4})}, {"Bias", Random({1, 4})}},
              {}, "Bias has 4 elements; it must have 7"),
      Refused("gru_unit", "StateRows",
              {{"Input", Random({2, 3})}, {"Weight", Random({1, 3})}, {"HiddenPrev", Random({1, 1})}}, {},
              "HiddenPrev has the shape [1, 1]; it must be [2, 1]"),
      BadRnn("WeightShape", {2, 3}, 2, "weight 1 has the shape [2, 3]; it must be [2, 2]"),
      BadRnn("LengthTooLarge", {2, 2}, 3, "SequenceLength 0 is 3"),
      Refused("sequence_pool", "NoLod", {{"X", table}}, {}, "X has no LoD"),
      Refused("sequence_unpad", "LengthTooLarge", {{"X", table}, {"Length", Longs({3}, {1, 3, 1})}}, {},
              "length 1 is 3"),
      Refused("lod_reset", "ShortLod", {{"X", table}}, {{"target_lod", IntList{0, 2}}}, "the LoD ends at 2"),
      Refused("lod_reset", "FallingLod", {{"X", table}}, {{"target_lod", IntList{0, 4, 3}}}, "never fall"),
      Refused("im2sequence", "LargeWindow", {{"X", Random({1, 1, 2, 2})}}, {{"kernels", IntList{3, 1}}}, "it must fit"),
      Refused("ctc_align", "LengthTooLarge", {{"Input", Ints({1, 1}, {1})}, {"InputLength", Ints({1, 1}, {2})}}, {},
              "length 0 is 2"),
      BadCrf("LengthTooLarge", 3, 0, "length 0 is 3"),
      BadCrf("NoSuchTag", 2, 3, "label 1 is 3 but there are 3 tags"),
      Refused("cross_entropy", "NoSuchClass", {{"X", chances}, {"Label", Longs({2, 1}, {0, 3})}}, {}, "label 1 is 3"),
      Refused("cross_entropy2", "NoSuchClass", {{"X", chances}, {"Label", Longs({2, 1}, {-1, 0})}}, {},
              "label 0 is -1"),
      Refused("nll_loss", "NoSuchClass", {{"X", chances}, {"Label", Longs({2}, {0, 3})}}, {}, "label 1 is 3"),
      Refused("bce_loss", "NotAChance", {{"X", {{1}, {1.5}}}, {"Label", rate}}, {}, "it must be a probability"),
      Refused("log_loss", "FewLabels", {{"Predicted", chances}, {"Labels", rate}}, {}, "Labels has 1 elements"),
      Refused("cos_sim", "Rows", {{"X", table}, {"Y", Random({2, 2})}}, {}, "Y must be like X"),
      Refused("auc", "ShortHistogram",
              {{"Predict", Random({1, 1}, 0, 0, 1)},
               {"Label", Longs({1}, {1})},
               {"StatPos", Longs({1}, {0})},
               {"StatNeg", Longs({1}, {0})}},
              {{"num_thresholds", 1}, {"slide_steps", 0}}, "StatPos has 1 elements; it must have 2"),
      Refused("momentum", "ShortVelocity",
              {{"Param", table}, {"Grad", table}, {"Velocity", rate}, {"LearningRate", rate}}, {},
              "Velocity has 1 elements; it must have 6"),
      Refused("adagrad", "IntegerRate",
              {{"Param", rate}, {"Grad", rate}, {"Moment", rate}, {"LearningRate", Ints({1}, {1})}}, {},
              "LearningRate is int32"),
  };
}

}  // namespace scull::core
