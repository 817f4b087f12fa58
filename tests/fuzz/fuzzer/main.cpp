#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "fuzz/targets.hpp"
#include "kinema/core/error.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose these names.
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* name = std::getenv("KINEMA_FUZZ_TARGET");
  static const auto target = kinema::fuzz::targets.at(name == nullptr ? "" : name);
  try {
    target({data, size});
  } catch (const kinema::Error&) {
    // Invalid input may be refused. Any other exception is a defect.
  }
  return 0;
}

// Random bytes seldom form an extreme number, so a third of the mutations insert one.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  constexpr std::array extremes{"0",
                                "1",
                                "2",
                                "-1",
                                "0.5",
                                "1000",
                                "65536",
                                "2147483647",
                                "4294967296",
                                "9223372036854775807",
                                "-9223372036854775808",
                                "1e-320",
                                "1e-160",
                                "1e-17",
                                "1e19",
                                "1e160",
                                "1.7e308",
                                "-1.7e308"};
  std::string text(data, size);
  const std::size_t start = text.find_first_of("-0123456789", seed / 64 % (size + 1));
  if (seed % 3 != 0 || start == std::string::npos) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  text.replace(start, text.find_first_not_of("0123456789.e", start + 1) - start,
               extremes[seed / 3 % extremes.size()]);
  return text.copy(data, max_size);
}
// NOLINTEND(readability-identifier-naming)
