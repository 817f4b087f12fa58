#include <gmock/gmock.h>

#include "command.hpp"
#include "support/program.hpp"

namespace kinema {
namespace {

using ::testing::HasSubstr;

TEST(CommandLine, PrintsItsVersion) {
  const test::Outcome outcome = test::Program().run({"--version"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, ::testing::StartsWith("kinema 0."));
}

TEST(CommandLine, NamesAnUnknownCommand) {
  const test::Outcome outcome = test::Program().run({"lern"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("lern"));
  EXPECT_EQ(outcome.out, "");
}

TEST(CommandLine, NamesAMisspeltOptionAndExtraArgumentsInOrder) {
  const test::Program program;
  EXPECT_THAT(program.run({"generate", "m.json", "--duraton", "3"}).err,
              HasSubstr("no option --duraton\n"));
  EXPECT_THAT(program.run({"train", "data", "--ouput", "m.json"}).err,
              HasSubstr("no option --ouput\n"));
  EXPECT_THAT(program.run({"generate", "m.json", "a", "b"}).err, HasSubstr("expected: a b\n"));
}

TEST(CommandLine, SpellsOptionReferencesWithTheFlagsOfOneCommand) {
  bool flag = false;
  std::string text;
  const std::vector<cli::Option> options{{"--max-epochs", "N", &text, ""},
                                         {"-c,--columns", "LIST", &text, ""},
                                         {{"--basis", "n_basis"}, "N", &text, ""},
                                         {"--trim", "", &flag, ""},
                                         {"--no-align", "", &flag, ""},
                                         {"--smooth", "", &flag, ""},
                                         {"--no-smooth", "", &flag, ""}};
  const std::vector<std::pair<OptionReference, std::string>> cases{
      {{"max_epochs"}, "--max-epochs"},
      {{"n_basis", "N"}, "--basis N"},
      {{"columns", "x,y"}, "--columns x,y"},
      {{"columns", "q_*"}, "--columns 'q_*'"},
      {{"columns", "a'b"}, R"(--columns 'a'\''b')"},
      {{"trim", "true"}, "--trim"},
      {{"trim", "false"}, "no --trim"},
      {{"align", "false"}, "--no-align"},
      {{"smooth", "false"}, "--no-smooth"},
      {{"rate", "HZ"}, "rate=HZ"}};
  for (const auto& [reference, expected] : cases) {
    EXPECT_EQ(cli::format_option(reference, options), expected);
  }
}

TEST(Inspect, WritesResultsToStdoutAndMessagesToStderr) {
  test::Program program;
  program.write("log.csv", "seq,x\n1,0.5\n2,0.7\n3,0.6\n");
  const test::Outcome outcome = program.run({"inspect", "--columns", "x", "log.csv", "--json"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("\"rows\": 3"));
  EXPECT_THAT(outcome.out, HasSubstr("counter"));
  EXPECT_THAT(outcome.err, HasSubstr("one second"));
  EXPECT_THAT(outcome.err, HasSubstr("--rate HZ"));
  EXPECT_EQ(program.run({"inspect", "absent.csv"}).status, 1);
}

}  // namespace
}  // namespace kinema
