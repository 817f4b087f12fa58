#include "kinema/report/report.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "report/html.hpp"

namespace kinema {
namespace {

// Ramps that start after different delays.
std::vector<Trajectory> make_delayed_ramps() {
  std::vector<Trajectory> ramps;
  for (const double delay : {0.1, 0.25, 0.4}) {
    Trajectory& ramp = ramps.emplace_back(Trajectory::evenly_spaced(Matrix(60, 1)));
    ramp.values.col(0) =
        ramp.times.unaryExpr([&](double time) { return std::clamp(2 * (time - delay), 0.0, 1.0); });
  }
  return ramps;
}

TEST(Report, FollowsTheModelsRecordUnlessAnOptionIsSet) {
  const std::vector<Trajectory> ramps = make_delayed_ramps();
  const DMP model = DMP::fit(ramps, {.n_basis = 10, .trim = true});
  const std::string trimmed = html_report(model, ramps, {.trim = true});
  const std::string untrimmed = html_report(model, ramps, {.trim = false});
  EXPECT_NE(trimmed, untrimmed);
  EXPECT_EQ(html_report(model, ramps), trimmed);

  DMP::Parameters without_record = model.parameters();
  without_record.preprocessing.reset();
  EXPECT_EQ(html_report(DMP(without_record), ramps), untrimmed);
  EXPECT_EQ(html_report(DMP(without_record), ramps, {.trim = true}), trimmed);
}

TEST(Report, EscapesMarkup) {
  EXPECT_EQ(report::escape_html("<a b='&\">"), "&#60;a b=&#39;&#38;&#34;&#62;");
}

}  // namespace
}  // namespace kinema
