#include "framework/program/io/pir/rules.h"

#include <algorithm>

#include "framework/program/io/pir/translator.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core::pir {
namespace {

// An operand with neither a slot nor an attribute is not needed.
struct OperandRule {
  std::string slot;
  std::string attribute;
  bool is_list = false;
};

struct ResultRule {
  std::string slot;
  std::optional<size_t> overwrites;
};

struct Rule {
  std::string type;
  std::vector<OperandRule> operands;
  std::vector<ResultRule> results;
  std::map<std::string, std::string, std::less<>> renames;
  Attributes settings;
  std::vector<std::string> result_dtypes;
};

OperandRule ParseOperand(const std::string& word) {
  if (word == "-") return {};
  if (!word.starts_with('@')) return {.slot = word};
  if (word.ends_with("[]")) return {.attribute = word.substr(1, word.size() - 3), .is_list = true};
  const std::vector<std::string> parts = Split(word.substr(1), '|');
  return {.slot = parts.size() > 1 ? parts[1] : "", .attribute = parts[0]};
}

ResultRule ParseResult(const std::string& word) {
  const std::vector<std::string> parts = Split(word, '=');
  return {.slot = parts[0] == "-" ? "" : parts[0],
          .overwrites = parts.size() > 1 ? std::optional<size_t>(std::stoi(parts[1])) : std::nullopt};
}

Rule ParseRow(const Row& row) {
  Rule rule;
  for (const std::string& word : Split(row.operands, ' ')) rule.operands.push_back(ParseOperand(word));
  for (const std::string& word : Split(row.results, ' ')) rule.results.push_back(ParseResult(word));
  if (std::ranges::none_of(rule.results, [](const ResultRule& result) { return result.overwrites.has_value(); })) {
    rule.results[0].overwrites = 0;
  }
  for (const std::string& word : Split(row.attributes, ' ')) {
    if (const std::vector<std::string> names = Split(word, '>'); names.size() == 2) {
      rule.renames[names[0]] = names[1];
    } else if (const std::vector<std::string> setting = Split(word, '='); setting[1] == "result") {
      rule.result_dtypes.push_back(setting[0]);
    } else {
      rule.settings[setting[0]] = int64_t{std::stoi(setting[1])};
    }
  }
  return rule;
}

const Rule* FindRule(const Op& op) {
  static const auto kRules = [] {
    std::map<std::string, Rule, std::less<>> rules;
    for (const Row& row : Rows()) {
      Rule rule = ParseRow(row);
      for (const std::string& word : Split(row.ops, ' ')) {
        const std::vector<std::string> names = Split(word, '>');
        rule.type = names.back();
        rules.emplace("pd_op." + names.front(), rule);
      }
    }
    return rules;
  }();
  const auto found = FindByOpName(kRules, op);
  return found == kRules.end() ? nullptr : &found->second;
}

Attribute WithoutListOfOne(const Attribute& constant) {
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&constant); integers && integers->size() == 1) {
    return integers->front();
  }
  const auto* reals = std::get_if<std::vector<double>>(&constant);
  return reals != nullptr && reals->size() == 1 ? Attribute(reals->front()) : constant;
}

void PlaceOperand(const OperandRule& rule, const Value& value, LegacyOp& legacy) {
  if (!rule.attribute.empty() && value.IsConstant()) {
    legacy.attrs[rule.attribute] = rule.is_list ? value.constant : WithoutListOfOne(value.constant);
  } else if (value.names.empty()) {
    return;
  } else if (!rule.slot.empty()) {
    legacy.inputs[rule.slot] = value.names;
  } else if (!rule.attribute.empty()) {
    legacy.attrs.erase(rule.attribute);
    legacy.tensor_attrs[rule.attribute] = value.names;
  }
}

// Keeps the program whole, so that it can be inspected and all that is unsupported is reported together.
LegacyOp Untranslated(Translator& translator, const Op& op) {
  LegacyOp legacy{.type = op.name, .attrs = op.attrs};
  for (size_t i = 0; i < op.operands.size(); ++i) {
    for (const std::string& name : translator.Operand(op, i).names) legacy.inputs["X"].push_back(name);
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    for (const std::string& name : translator.DefineResult(op, i).names) legacy.outputs["Out"].push_back(name);
  }
  return legacy;
}

}  // namespace

std::optional<size_t> OverwrittenOperand(const Op& op, size_t result) {
  if (!op.IsInPlace()) return std::nullopt;
  const Rule* rule = FindRule(op);
  if (rule == nullptr) return result == 0 ? std::optional<size_t>(0) : std::nullopt;
  return result < rule->results.size() ? rule->results[result].overwrites : std::nullopt;
}

LegacyOp ApplyRule(Translator& translator, const Op& op) {
  const Rule* rule = FindRule(op);
  if (rule == nullptr) return Untranslated(translator, op);
  LegacyOp legacy{.type = rule->type, .attrs = rule->settings};
  for (const std::string& name : rule->result_dtypes) {
    if (!op.results.empty()) legacy.attrs[name] = op.results[0].type.dtype;
  }
  for (const auto& [name, value] : op.attrs) {
    const auto renamed = rule->renames.find(name);
    legacy.attrs.emplace(renamed == rule->renames.end() ? name : renamed->second, value);
  }
  // Early files have fewer operands, with attributes in their place, and more results, which nothing needs.
  for (size_t i = 0; i < op.operands.size(); ++i) {
    Require(i < rule->operands.size(), "it has {} operands but takes {}", op.operands.size(), rule->operands.size());
    PlaceOperand(rule->operands[i], translator.Operand(op, i), legacy);
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    const Value& value = translator.DefineResult(op, i);
    if (i < rule->results.size() && !rule->results[i].slot.empty() && !value.names.empty()) {
      legacy.outputs[rule->results[i].slot] = value.names;
    }
  }
  return legacy;
}

}  // namespace scull::core::pir
