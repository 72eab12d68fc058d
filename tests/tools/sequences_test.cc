// Feeds and fetches that are more than plain tensors.
#include "tests/tools/cli.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kEmbedding = R"(blocks {
  vars { name: "words" type { type: LOD_TENSOR lod_tensor { tensor { data_type: INT64 dims: [-1, 1] } lod_level: 1 } } }
  vars { name: "table" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: [50, 2] } } } }
  ops { type: "lookup_table" inputs { parameter: "Ids" arguments: "words" } inputs { parameter: "W" arguments: "table" }
        outputs { parameter: "Out" arguments: "rows" } }
})";

// Writes x to element 0 of an array, and to y only if `go`.
constexpr const char* kBranch = R"(blocks {
  vars { name: "x" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 1 } } } }
  vars { name: "y" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 1 } } } }
  vars { name: "i" type { type: LOD_TENSOR lod_tensor { tensor { data_type: INT64 dims: 1 } } } }
  vars { name: "go" type { type: LOD_TENSOR lod_tensor { tensor { data_type: BOOL dims: 1 } } } }
  vars { name: "list" type { type: LOD_TENSOR_ARRAY } }
  ops { type: "write_to_array" inputs { parameter: "X" arguments: "x" } inputs { parameter: "I" arguments: "i" }
        outputs { parameter: "Out" arguments: "list" } }
  ops { type: "conditional_block" inputs { parameter: "Cond" arguments: "go" } inputs { parameter: "Input" arguments: "x" }
        outputs { parameter: "Out" arguments: "y" }
        attrs { name: "sub_block" type: BLOCK block_idx: 1 } attrs { name: "is_scalar_condition" type: BOOLEAN b: true } }
}
blocks {
  idx: 1 parent_idx: 0
  ops { type: "relu" inputs { parameter: "X" arguments: "x" } outputs { parameter: "Out" arguments: "y" } }
})";

class Sequences : public Cli {
 protected:
  void WriteFeed(std::map<std::string, Array> levels) const {
    levels["point"] = {{3, 2}, std::vector(6, 0.5), DataType::kFloat64};
    levels["label"] = Ints({3, 1}, {0, 1, 2});
    WriteArrays("feed.npz", levels);
  }
};

TEST_F(Sequences, ALodGoesInAndComesOut) {
  WriteFeed({{"point.lod0", Ints({2}, {0, 2})}, {"point.lod1", Ints({3}, {0, 1, 3}, DataType::kInt64)}});
  ASSERT_EQ(Run("run spirals --feed=feed.npz --fetch=logits --steps=2 --out=out.npz --history=all.npz"), 0) << err_;
  EXPECT_TRUE(Agrees(ReadArrays("out.npz").at("logits.lod0"), Ints({2}, {0, 2}, DataType::kInt64), 0));
  EXPECT_TRUE(Agrees(ReadArrays("all.npz").at("logits.lod1"), Ints({2, 3}, {0, 1, 3, 0, 1, 3}, DataType::kInt64), 0));
}

TEST_F(Sequences, ABadLodIsRefused) {
  for (const auto& [name, offsets, message] :
       {std::tuple("point.lod0", Ints({2}, {1, 2}), "the feed \"point\": level 0 of the LoD must be offsets"),
        {"point.lod0", Ints({2}, {0, 4}), "the LoD ends at 4 but the shape is [3, 2]"},
        {"point.lod0", Array{{2}, {0, 3}}, "\"point.lod0\" is float32[2]; it must be a list of int64 offsets"},
        {"point.lod1", Ints({2}, {0, 3}), "\"point.lod1\" is a level of no feed's LoD"}}) {
    WriteFeed({{name, offsets}});
    EXPECT_EQ(Run("run spirals --feed=feed.npz"), 1);
    EXPECT_THAT(err_, AllOf(HasSubstr("error: feed.npz: "), HasSubstr(message)));
  }
}

TEST_F(Sequences, RandomIdsAreASequenceThatSpreadsOverItsTable) {
  folder_.Write("embedding", kEmbedding);
  ASSERT_EQ(Run("run embedding --shape=words:2000,1 --fetch=words,rows --out=out.npz"), 0) << err_;
  const std::map<std::string, Array> out = ReadArrays("out.npz");
  EXPECT_EQ(std::ranges::max(out.at("words").values), 49);
  EXPECT_THAT(out.at("rows.lod0").values, ElementsAre(0, 2000));
}

TEST_F(Sequences, AnArrayIsFetchedByElementAndAnUnsetValueIsNamed) {
  folder_.Write("branch", kBranch);
  WriteArrays("feed.npz",
              {{"x", {{1}, {5}}}, {"i", Ints({1}, {0}, DataType::kInt64)}, {"go", Ints({1}, {0}, DataType::kBool)}});
  ASSERT_EQ(Run("run branch --feed=feed.npz --fetch=list"), 0) << err_;
  EXPECT_EQ(out_, "list.0  float32[1]  5\n");
  EXPECT_EQ(Run("run branch --feed=feed.npz --fetch=y --out=out.npz"), 1);
  EXPECT_THAT(err_, HasSubstr("\"y\" has no value"));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "out.npz"));

  ASSERT_EQ(Run("inspect branch"), 0) << err_;
  EXPECT_THAT(out_, testing::ContainsRegex("FLOPs: at least 0 .*leaves out 3 ops whose work depends on data"));
}

}  // namespace
}  // namespace scull::core
