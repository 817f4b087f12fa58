#include <gmock/gmock.h>

#include "kinema/core/require.hpp"

namespace kinema {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Property;
using ::testing::StrEq;
using ::testing::Throws;

void require_rate_or_trim() {
  require(false, "got {} rows; set {} or {}", 3, OptionReference{"rate", "HZ"},
          OptionReference{"trim"});
}

template <typename Exception>
auto throws_with_both_options(const char* message) {
  return Throws<Exception>(AllOf(Property(&Error::what, StrEq(message)),
                                 Property(&Error::options, ElementsAre("rate", "trim"))));
}

TEST(OptionReference, IsFormattedByTheFrontEndAndKeepsItsIdentifier) {
  set_option_formatter([](const OptionReference& option) {
    return format_text("--{}[{}]", option.identifier, option.value);
  });
  EXPECT_THAT(require_rate_or_trim,
              throws_with_both_options<InvalidInput>("got 3 rows; set --rate[HZ] or --trim[]"));
  set_option_formatter(nullptr);
  EXPECT_THAT(require_rate_or_trim,
              throws_with_both_options<InvalidInput>("got 3 rows; set rate=HZ or trim"));
}

TEST(OptionReference, PropagatesThroughAWrappingError) {
  const auto wrap_error = [] {
    try {
      require_rate_or_trim();
    } catch (const InvalidInput& error) {
      fail<FileError>("{}: {}", "a.csv", error);
    }
  };
  EXPECT_THAT(wrap_error,
              throws_with_both_options<FileError>("a.csv: got 3 rows; set rate=HZ or trim"));
}

}  // namespace
}  // namespace kinema
