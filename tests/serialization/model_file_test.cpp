#include <filesystem>

#include "kinema/core/format.hpp"
#include "kinema/io/any_model.hpp"
#include "serialization/fields.hpp"
#include "support/errors.hpp"

namespace kinema {
namespace {

using test::refused_with;

const std::filesystem::path version_1_directory = KINEMA_SAVED_MODELS;
const std::filesystem::path version_2_directory = version_1_directory / "version_2";

std::string format_model(const AnyModel& model) {
  return std::visit([](const auto& held) { return to_json(held); }, model);
}

class SavedModelFile : public ::testing::TestWithParam<const char*> {
 protected:
  static std::string read_text(const std::filesystem::path& directory) {
    return read_file(directory / format_text("{}.json", GetParam()));
  }
};

TEST_P(SavedModelFile, KeepsEveryFieldAndIsWrittenAgainByteForByteAlsoAfterPacking) {
  const std::string saved = read_text(version_2_directory);
  const auto model = from_json<AnyModel>(saved);
  const std::string text = format_model(model);
  for (const Json& change :
       Json::diff(parse_json(saved, "saved")["model"], parse_json(text, "written")["model"])) {
    EXPECT_EQ(change["op"].get<std::string>(), "add") << change["path"].get<std::string>();
  }
  EXPECT_EQ(format_model(from_json<AnyModel>(text)), text);
  EXPECT_EQ(format_model(unpack(std::visit([](const auto& held) { return pack(held); }, model))),
            text);
}

TEST_P(SavedModelFile, MigratesFromVersion1ToAFileThatRoundTrips) {
  const std::string migrated = format_model(from_json<AnyModel>(read_text(version_1_directory)));
  EXPECT_THAT(migrated, ::testing::HasSubstr("\"version\": 5"));
  EXPECT_EQ(format_model(from_json<AnyModel>(migrated)), migrated);
}

TEST_P(SavedModelFile, IsRefusedWithOneDigitChangedOrTruncated) {
  for (const std::string& text : {read_text(version_1_directory), read_text(version_2_directory)}) {
    for (std::size_t offset = text.find("\"model\""); offset < text.rfind('.');
         offset += text.size() / 7) {
      std::string damaged = text;
      char& digit = damaged[damaged.find('.', offset) + 1];
      digit = digit == '1' ? '2' : '1';
      EXPECT_THAT([&] { from_json<AnyModel>(damaged); }, refused_with("checksum"));
      EXPECT_THAT([&] { from_json<AnyModel>(text.substr(0, offset)); }, refused_with("cut short"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EveryKind, SavedModelFile,
                         ::testing::Values("promp", "promp_pose", "promp_cyclic", "promp_context",
                                           "promp_phase", "promp_via_point", "dmp", "library",
                                           "classifier_random", "classifier_signature",
                                           "classifier_trained", "regressor", "encoder"));

// The saved model was conditioned on the position (0.5, 1.05) at 1 s.
TEST(Migration, RecoversTheExactViaPointAndLeavesPreprocessingUnknown) {
  const auto model = load<ProMP>(version_1_directory / "promp_via_point.json");
  const std::vector<Constraint>& constraints = model.parameters().constraints;
  ASSERT_EQ(constraints.size(), 2);
  for (const Constraint& constraint : constraints) {
    EXPECT_EQ(constraint.derivative, Derivative::position);
    EXPECT_NEAR(constraint.time, 1, 1e-6);
    EXPECT_NEAR(constraint.target, constraint.coordinate == 0 ? 0.5 : 1.05, 1e-6);
  }
  EXPECT_FALSE(model.parameters().preprocessing);
  EXPECT_TRUE(load<ProMP>(version_1_directory / "promp.json").parameters().constraints.empty());
}

TEST(ModelFile, RefusesVersion2WithAnyFieldMissing) {
  for (const char* kind : {"promp", "dmp"}) {
    const std::string saved = read_file(version_2_directory / format_text("{}.json", kind));
    const Json complete =
        std::visit([](const auto& model) { return serialize(model); }, from_json<AnyModel>(saved));
    for (const auto& removed : complete.items()) {
      if (!saved.contains(format_text("\"{}\"", removed.key()))) {
        continue;  // The fields of later versions are optional.
      }
      Json fields = complete;
      fields.erase(removed.key());
      const std::string text =
          format_json({{"format", "kinema-model"},
                       {"version", 2},
                       {"kind", kind},
                       {"checksum", format_text("{:016x}", compute_checksum(fields))},
                       {"model", fields}});
      EXPECT_THAT([&] { from_json<AnyModel>(text); },
                  refused_with(format_text("\"{}\" is missing", removed.key())));
    }
  }
}

TEST(ModelFile, KeepsNamesThatAreNotUtf8AndRefusesDamagedPackedBytes) {
  DMP::Parameters parameters = load<DMP>(version_2_directory / "dmp.json").parameters();
  parameters.names = {"caf\xE9", "\"[1,2]\n\xC3\xA9"};
  const DMP model(parameters);
  EXPECT_EQ(from_json<DMP>(to_json(model)).names(), parameters.names);
  std::string bytes = pack(model);
  EXPECT_EQ(std::get<DMP>(unpack(bytes)).names(), parameters.names);
  bytes.back() ^= 1;
  EXPECT_THAT([&] { unpack(bytes); }, refused_with("checksum"));
  bytes.pop_back();
  EXPECT_THAT([&] { unpack(bytes); }, refused_with("cut short"));
}

}  // namespace
}  // namespace kinema
