// What the ops compute is held to Paddle's answers by the differential tester's `pir` families.
#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "framework/program/io/parameters.h"
#include "framework/program/io/pir/rules.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "platform/text.h"
#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Texts = std::vector<std::string>;

std::string Tagged(std::string_view tag, std::string_view data) {
  return fmt::format(R"({{"#":"{}","D":{}}})", tag, data);
}

std::string Attr(std::string_view name, std::string_view tag, std::string_view data) {
  return fmt::format(R"({{"N":"{}","AT":{}}})", name, Tagged(tag, data));
}

std::string Text(std::string_view name, std::string_view text) { return Attr(name, "0.a_str", Quote(text)); }

std::string List(std::string_view name, std::string_view tag, const std::vector<int>& values) {
  Texts items;
  for (const int value : values) items.push_back(Tagged(tag, std::to_string(value)));
  return Attr(name, "0.a_array", "[" + Join(items, ",") + "]");
}

std::string TypeOf(std::string_view element, std::string_view dims) {
  return Tagged("0.t_dtensor", fmt::format(R"([{{"#":"0.t_{}"}},{},"NCHW",[],0])", element, dims));
}

std::string Result(int id, std::string_view dims = "[2]", std::string_view element = "f32") {
  return fmt::format(R"({{"%":{},"TT":{}}})", id, TypeOf(element, dims));
}

std::string Op(std::string_view name, const std::vector<int>& operands, const Texts& results, const Texts& attrs = {},
               std::string_view more = "") {
  Texts inputs;
  for (const int id : operands) inputs.push_back(fmt::format(R"({{"%":{}}})", id));
  return fmt::format(R"({{"#":"{}","I":[{}],"O":[{}],"A":[{}]{}}})", name, Join(inputs, ","), Join(results, ","),
                     Join(attrs, ","), more);
}

std::string Regions(const std::vector<Texts>& bodies) {
  Texts regions;
  for (const Texts& ops : bodies) regions.push_back(R"({"blocks":[{"args":[],"ops":[)" + Join(ops, ",") + "]}]}");
  return R"("regions":[)" + Join(regions, ",") + "]";
}

std::string Module(const Texts& ops, int version = 4) {
  return fmt::format(R"({{"base_code":{{"magic":"pir","trainable":true,"version":{}}},"program":{{{}}}}})", version,
                     Regions({ops}));
}

constexpr const char* kPersistable =
    R"(,"OA":[{"N":"persistable","AT":{"#":"0.a_array","D":[{"#":"0.a_bool","D":true}]}}])";

std::string Data(int id, std::string_view name, std::string_view dims = "[2]", std::string_view more = "") {
  return Op("1.data", {}, {Result(id, dims)}, {Text("name", name)}, more);
}

std::string Parameter(int id, std::string_view name, bool persistable = true) {
  return fmt::format(R"({{"#":"p","A":[0,1,1,"{}"],"O":{},"OA":[{:d},0,1]}})", name, Result(id), persistable);
}

std::string Full(int id, std::string_view value) {
  return Op("1.full", {}, {Result(id, "[1]")},
            {Attr("shape", "1.a_intarray", "[1]"), fmt::format(R"({{"N":"value","AT":{{"#":"0.a_f64",{}}}}})", value),
             Attr("dtype", "1.a_dtype", R"("float32")")});
}

std::string Integers(int id, const std::vector<int>& values) {
  return Op("1.full_int_array", {}, {Result(id, fmt::format("[{}]", values.size()), "i64")},
            {List("value", "0.a_i64", values)});
}

std::string Fetch(int id, std::string_view name, int column = 0) {
  return Op("1.fetch", {id}, {Result(1000 + column)},
            {Text("name", name), Attr("col", "0.a_i32", std::to_string(column))});
}

Program Parse(const std::string& json) { return ParseProgram(json, "m.json"); }

Texts OpTypes(const Program& program) {
  Texts types;
  for (const OpDesc& op : program.blocks[0].ops) types.push_back(op.type);
  return types;
}

std::vector<Tensor> RunOn(Program program, const Array& x) {
  ResolveOpsOrFail(program, program.StampedRelease(), Builtins());
  const Request request{std::make_shared<Program>(program), program.InputNames(), program.DefaultFetches()};
  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  const Tensor feed = x.ToTensor();
  std::vector<Tensor> results;
  Executor(Builtins(), scope, {.threads = 1}).Run(request, std::vector(request.feeds.size(), feed.view()), results);
  return results;
}

// Later versions have wider numbers. The first has an attribute where they have an operand, and one more result.
std::string Network(int version) {
  const char* integer = version < 2 ? "0.a_i32" : "0.a_i64";
  const char* real = version < 4 ? "0.a_f32" : "0.a_f64";
  const Texts masked = {Result(6, "[-1,1,1,2]"), Result(7, "[-1,1,1,2]", "ui8")};
  Texts dropout = {Attr("is_test", "0.a_bool", "true"), Text("mode", "downgrade_in_infer")};
  Texts reshaped = {Result(9, "[-1]")};
  if (version == 1) {
    dropout.push_back(Attr("p", real, "0.75"));
    reshaped.push_back(Result(10, "[0,-1,1,1,2]"));
  }
  return Module({Data(1, "image", "[-1,1,2,4]"), Integers(2, {2, 2}),
                 Op("1.pool2d", {1, 2}, {Result(3, "[-1,1,1,2]")},
                    {List("strides", integer, {2, 2}), List("paddings", integer, {0, 0}), Text("pooling_type", "max")}),
                 Op("1.leaky_relu", {3}, {Result(4, "[-1,1,1,2]")}, {Attr("negative_slope", real, "0.5")}),
                 Full(5, R"("D":0.75)"),
                 Op("1.dropout", version == 1 ? std::vector{4, 0} : std::vector{4, 0, 5}, masked, dropout),
                 Integers(8, {-1}), Op("1.reshape", {6, 8}, reshaped), Fetch(9, "scores")},
                version);
}

TEST(Pir, RunsEachVersion) {
  for (int version = 1; version <= 4; ++version) {
    const Program program = Parse(Network(version));
    EXPECT_EQ(program.StampedRelease(), Release::k3_3);
    EXPECT_THAT(program.InputNames(), ElementsAre("image"));
    EXPECT_THAT(program.DefaultFetches(), ElementsAre("scores"));
    EXPECT_EQ(program.FindVar("image")->shape, (Shape{-1, 1, 2, 4}));
    const std::vector<Tensor> results = RunOn(program, {{1, 1, 2, 4}, {1, 2, -8, -9, 4, 3, -16, -10}});
    EXPECT_TRUE(Agrees(Array::From(results.at(0)), {{2}, {1, -1}}, 0)) << version;
  }
}

TEST(Pir, TurnsConstantOperandsIntoAttributes) {
  const Program program = Parse(Network(4));
  EXPECT_THAT(OpTypes(program), ElementsAre("feed", "pool2d", "leaky_relu", "dropout", "reshape2", "fetch"));
  EXPECT_THAT(program.blocks[0].ops[1].attrs.Ints("ksize"), ElementsAre(2, 2));
}

TEST(Pir, KeepsAConstantThatIsAlsoATensorOrIsOverwritten) {
  const Program program =
      Parse(Module({Data(1, "x"), Full(2, R"("D":2.0)"), Full(3, R"("D":3.0)"), Op("1.scale", {1, 2}, {Result(4)}),
                    Op("1.add", {4, 2}, {Result(5)}), Op("1.add_", {3, 2}, {Result(6, "[1]")}),
                    Op("1.scale", {5, 3}, {Result(7)}), Fetch(7, "y")}));
  EXPECT_TRUE(Agrees(Array::From(RunOn(program, {{2}, {1, 2}}).at(0)), {{2}, {20, 30}}, 0));
}

TEST(Pir, ReadsNumbersThatAreNotFinite) {
  const auto value = [](const char* text) {
    return Parse(Module({Full(1, fmt::format(R"("VD":"{}")", text))})).blocks[0].ops.at(0).attrs.Double("value", 0);
  };
  EXPECT_EQ(value("-INF"), -INFINITY);
  EXPECT_EQ(value("INF"), INFINITY);
  EXPECT_TRUE(std::isnan(value("NaN")) && std::isnan(value("NAN")));
}

TEST(Pir, GivesEachFetchItsNameAndPlace) {
  const Program program =
      Parse(Module({Op("1.feed", {}, {Result(1)}, {Text("name", "x")}), Op("1.relu", {1}, {Result(2)}),
                    Fetch(2, "relu.3", 2), Op("1.relu", {2}, {Result(3)}), Fetch(1, "x", 1), Fetch(2, "again", 0)}));
  EXPECT_THAT(program.DefaultFetches(), ElementsAre("again", "x", "relu.3"));
  const std::vector<Tensor> results = RunOn(program, {{2}, {-1, 2}});
  EXPECT_THAT(Array::From(results.at(0)).values, ElementsAre(0, 2));
  EXPECT_THAT(Array::From(results.at(1)).values, ElementsAre(-1, 2));
}

TEST(Pir, TellsStateFromFeedsAndFindsTheLoss) {
  const Program program = Parse(Module(
      {Data(1, "rate", "[]", kPersistable), Parameter(2, "w"), Parameter(3, "dropout_state", false), Data(4, "x"),
       Op("1.multiply", {4, 2}, {Result(5)}), Op("1.mean_all", {5}, {Result(6, "[]")}), Full(7, R"("D":1.0)"),
       Op("1.full_like", {6, 7}, {Result(8, "[]")}), Op("1.mean_all_grad", {5, 8}, {Result(9)}),
       Op("1.multiply_grad", {4, 2, 9}, {R"({"%":10,"TT":{"#":"NULL"}})", Result(11)}),
       Op("1.sgd_", {2, 1, 11, 0}, {Result(12), R"({"%":13,"TT":{"#":"NULL"}})"})}));
  EXPECT_THAT(program.InputNames(), ElementsAre("x"));
  EXPECT_THAT(StoredVariableNames(program), ElementsAre("rate", "w"));
  EXPECT_TRUE(program.FindVar("w")->is_parameter && !program.FindVar("rate")->is_parameter);
  EXPECT_THAT(program.DefaultFetches(), ElementsAre("loss"));
  const std::vector<OpDesc>& ops = program.blocks[0].ops;
  EXPECT_EQ(ops.at(3).attrs.Int("op_role", 0), kLossGradientRole);
  EXPECT_FALSE(ops.at(5).outputs.contains("X@GRAD"));
  EXPECT_THAT(ops.back().outputs.at("ParamOut"), ElementsAre("w"));
}

// The ops that make the value `id`, which says whether the one element of x is under `bound`.
Texts Below(int id, std::string_view bound) {
  return {Full(id + 100, fmt::format(R"("D":{})", bound)),
          Op("1.less_than", {1, id + 100}, {Result(id, "[1]", "bool")})};
}

Texts Assertion(int condition) {
  const std::string list = fmt::format(R"({{"%":{},"TT":{}}})", condition + 200, Tagged("0.t_vec", "[]"));
  return {Op("0.combine", {}, {list}), Op("1.assert", {condition, condition + 200}, {})};
}

Texts Joined(std::initializer_list<Texts> parts) {
  Texts all;
  for (const Texts& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

TEST(Pir, FailsTheRunOnAFalseAssertion) {
  const Program program =
      Parse(Module(Joined({{Data(1, "x", "[1]")}, Below(2, "5.0"), Assertion(2), {Fetch(1, "y")}})));
  EXPECT_THAT(Array::From(RunOn(program, {{1}, {4}}).at(0)).values, ElementsAre(4));
  EXPECT_THAT(ErrorFrom([&] { RunOn(program, {{1}, {6}}); }), HasSubstr("an assertion in the model is false"));
}

TEST(Pir, FailsTheRunOnAFalseAssertionInBranchesThatGiveNothing) {
  const auto branch = [](int condition, const Texts& body) {
    const std::string yield = Op("2.yield", {}, {});
    return Texts{Op("1.if", {condition}, {}, {}, "," + Regions({Joined({body, {yield}}), {yield}}))};
  };
  const Texts inner = Joined({Below(3, "8.0"), branch(3, Joined({Below(4, "5.0"), Assertion(4)}))});
  const Program program =
      Parse(Module(Joined({{Data(1, "x", "[1]")}, Below(2, "9.0"), branch(2, inner), {Fetch(1, "y")}})));
  for (const double x : {4, 8, 9}) EXPECT_THAT(Array::From(RunOn(program, {{1}, {x}}).at(0)).values, ElementsAre(x));
  EXPECT_THAT(ErrorFrom([&] { RunOn(program, {{1}, {6}}); }), HasSubstr("an assertion in the model is false"));
}

TEST(Pir, ReadsTheGradientOfSyncBatchNorm) {
  const Program program = Parse(Module({Data(1, "x"), Data(2, "mean"), Data(3, "unit"), Data(4, "dy"),
                                        Op("1.sync_batch_norm_grad", {1, 0, 0, 2, 3, 0, 4}, {Result(5)})}));
  EXPECT_EQ(program.blocks[0].ops.back().inputs,
            (Arguments{{"X", {"x"}}, {"SavedMean", {"mean"}}, {"SavedVariance", {"unit"}}, {"Y@GRAD", {"dy"}}}));
}

TEST(Pir, ListsUnknownOpsUnderTheirOwnNames) {
  Program program =
      Parse(Module({Data(1, "x"), Op("1.no_such_op", {1}, {Result(2), Result(3)}), Op("3.relu", {3}, {Result(4)})}));
  EXPECT_THAT(ResolveOps(program, Release::k3_3, Builtins()),
              ElementsAre(StartsWith("custom_op.relu (1 use"), StartsWith("pd_op.no_such_op (1 use")));
}

TEST(Pir, PrintsAsTheProgramThatItBecame) {
  const TemporaryFolder folder;
  const std::string text = ProgramFileAsText(folder.Write("model.json", Network(4)));
  EXPECT_EQ(OpTypes(ParseProgram(text, "text")), OpTypes(Parse(Network(4))));
}

// The slots among the words of a row's operands or results.
Texts SlotsOf(const char* field) {
  Texts slots;
  for (const std::string& word : Split(field, ' ')) {
    const std::string slot = Split(Split(word, '|').back(), '=').front();
    if (slot != "-" && !slot.starts_with('@')) slots.push_back(slot);
  }
  return slots;
}

TEST(Pir, EveryRuleFitsItsOp) {
  // Given these, an op is refused.
  const std::set<std::string> unsupported = {"MasterParam", "Moment2Max", "Moment2MaxOut"};
  Texts misfits;
  for (const pir::Row& row : pir::Rows()) {
    for (const std::string& word : Split(row.ops, ' ')) {
      const OpDef* def = Builtins().Find(Split(word, '>').back());
      ASSERT_NE(def, nullptr) << word;
      for (const std::string& slot : SlotsOf(row.operands)) {
        const bool sets_attribute = std::ranges::count(def->attribute_inputs, slot, &AttributeInput::slot) > 0;
        if (def->InputSlot(slot) < 0 && !sets_attribute && !unsupported.contains(slot))
          misfits.push_back(word + " " + slot);
      }
      for (const std::string& slot : SlotsOf(row.results)) {
        if (def->OutputSlot(slot) < 0 && !unsupported.contains(slot)) misfits.push_back(word + " " + slot);
      }
    }
  }
  EXPECT_THAT(misfits, IsEmpty());
}

TEST(Pir, SaysWhatIsWrongWithABadFile) {
  const std::string x = Data(1, "x");
  const std::string yield = Op("2.yield", {}, {});
  const std::string inner = Op("1.relu", {1}, {Result(2)});
  const auto branch = [](const Texts& taken, const Texts& other, const Texts& results = {}) {
    return Op("1.if", {1}, results, {}, "," + Regions({taken, other}));
  };
  std::string nested = yield;
  for (int depth = 0; depth < 300; ++depth) nested = branch({nested}, {});
  for (const auto& [json, cause] : std::vector<std::pair<std::string, const char*>>{
           {Network(4).substr(0, 500), "truncated or damaged"},
           {Module({x, nested}), "nested too deeply"},
           {Module({}, 5), "PIR version 5, and scull reads up to version 4"},
           {R"({"base_code":{}})", R"(the key "magic" is missing)"},
           {R"({"base_code":{"magic":"pir","version":"4"}})", "the version has the wrong JSON type"},
           {Module({x, R"({"#":"1.relu","I":{}})"}), R"(op 1: is a damaged Paddle 3 program: "I" is not a list)"},
           {Module({Data(1, "x", "[1.5]")}), "a shape has the wrong JSON type"},
           {Module({Data(1, "")}), "op 0 (pd_op.data): it has no name"},
           {Module({Op("relu", {}, {})}), "is not the name of an op"},
           {Module({x, Op("1.relu", {7}, {Result(2)})}),
            "op 1 (pd_op.relu): its operand 0 is the value 7, which no op"},
           {Module({x, Op("1.relu", {1}, {Result(1)})}), "the value 1, which another op has given"},
           {Module({x, Op("1.relu", {1, 1}, {Result(2)})}), "it has 2 operands but takes 1"},
           {Module({Data(1, std::string(1000, 'x')), Op("0.combine", std::vector(1000, 1), {Result(2)})}),
            "used too often"},
           {Module({x, Op("0.split", {1}, {Result(2)})}), "its operand has no element 0"},
           {Module({x, branch({inner}, {}), Fetch(2, "y")}), "(pd_op.fetch): its operand 0 is the value 2"},
           {Module({x, branch({yield}, {yield}, {Result(3)})}), "(pd_op.if): it has 0 values where 1 are needed"},
           {Module({x, Op("1.while", {1}, {}, {}, "," + Regions({{inner}}))}), "its body yields no condition"},
       }) {
    EXPECT_THAT(ErrorFrom([&text = json] { Parse(text); }), AllOf(StartsWith("m.json"), HasSubstr(cause)));
  }
}

// Digits change, so that the JSON stays valid while ids, dialects and sizes go wrong.
TEST(Pir, SurvivesDamage) {
  const std::string json = Network(4);
  std::mt19937 engine(1);
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = json;
    for (int i = 0; i < 2; ++i) {
      const size_t at = damaged.find_first_of("0123456789", engine() % damaged.size());
      if (at != std::string::npos) damaged[at] = static_cast<char>('0' + engine() % 10);
    }
    EXPECT_THAT(ErrorFrom([&] {
                  RunOn(Parse(damaged), Random({1, 1, 2, 4}));
                }),
                testing::AnyOf("(no error)", StartsWith("m.json")));
  }
}

}  // namespace
}  // namespace scull::core
