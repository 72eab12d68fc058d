#include "framework/program/io/model_name.h"

#include <gtest/gtest.h>

namespace scull::core {
namespace {

TEST(ModelName, IsReadFromTheSettingsHoweverTheyWereSaved) {
  for (const char* yaml : {"Global:\n  model_name: PP-OCRv5_det\nHpi:\n  model_name: other\n",
                           "\xEF\xBB\xBFGlobal:\r\n\tmodel_name:   \"PP-OCRv5_det\"\r\n",
                           "# model_name: old\nGlobal:\n    model_name: 'PP-OCRv5_det' # Ours.",
                           "Global:\n  base_model_name: other\n  model_name: PP-OCRv5_det  \n"}) {
    EXPECT_EQ(NameInSettings(yaml), "PP-OCRv5_det") << yaml;
  }
}

TEST(ModelName, IsEmptyWhereTheSettingsGiveNoneThatFitsALine) {
  for (const std::string& yaml : std::vector<std::string>{"", "Global:\n  model_name:\n", "model_name: null",
                                                          "model_name: " + std::string(500, 'x')})
    EXPECT_EQ(NameInSettings(yaml), "") << yaml;
}

}  // namespace
}  // namespace scull::core
