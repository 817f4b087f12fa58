#include <gtest/gtest.h>

#include <string_view>
#include <utility>
#include <vector>

#include "io/table/cell.hpp"

namespace kinema::internal {
namespace {

constexpr double march_5 = 1'709'596'800;  // date -u -d 2024-03-05 +%s
constexpr double day = 86'400;
constexpr double noon = 12 * 3600;

TEST(DateParser, ParsesEveryFormatWithAndWithoutItsCache) {
  DateParser parser;
  for (const auto& [text, expected] : std::vector<std::pair<std::string_view, double>>{
           {"2024-03-05", march_5},
           {"2024-3-1", march_5 - 4 * day},
           {"2024-3-15", march_5 + 10 * day},
           {"5.3.2024", march_5},
           {"03/15/2024", march_5 + 10 * day},
           {"2024/03/05/12:00:01.5", march_5 + noon + 1.5},
           {"2024-03-05_12-01-02", march_5 + noon + 62},
           {"05.03.2024, 12.01.02,25", march_5 + noon + 62.25},
           {"2024-03-05T12:01Z", march_5 + noon + 60},
           {"2024-03-05 12:00:00 UTC", march_5 + noon},
           {"2024-03-05T13:30:00+01:30", march_5 + noon},
           {"2024-03-05T13:30:01+01:30", march_5 + noon + 1},
           {"2024-03-05 10:30:00 -0130", march_5 + noon},
           {"2024-03-05 14:00:00+02", march_5 + noon},
           {"2024-03-05 12:00:01 AM", march_5 + 1},
           {"2024-03-05 1:00pm", march_5 + noon + 3600},
           {"2024-03-05 11:59:60.000", march_5 + noon},
           {"2024-03-04 24:00:00", march_5},
           {"12:00", noon},
           {"25:00:00.5", day + 3600.5},
           {"75:30.5", 4530.5},
       }) {
    EXPECT_EQ(parse_cell(text).value, expected) << text;
    EXPECT_EQ(parse_cell(text, parser).value, expected) << text;
  }
}

TEST(DateParser, RejectsInvalidDates) {
  for (const std::string_view text :
       {"2023-02-29", "13/13/2024", "1.2.24", "2024-011", "2024-03-05x", "12:60", "12:00:61",
        "12:00 CET", "192.168.1.10"}) {
    EXPECT_EQ(parse_cell(text).kind, Cell::Kind::text) << text;
  }
}

TEST(DateParser, UsesTheOrderOnlyForAmbiguousDates) {
  DateParser parser(DateOrder::month_first);
  EXPECT_EQ(parse_cell("03/05/2024", parser).value, march_5);
  EXPECT_EQ(parse_cell("15/03/2024", parser).value, march_5 + 10 * day);
}

}  // namespace
}  // namespace kinema::internal
