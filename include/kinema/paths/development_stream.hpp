#pragma once

#include <memory>
#include <span>

#include "kinema/paths/generators.hpp"

namespace kinema {

/// The development of a path that arrives one sample at a time. `Scalar` is double or
/// std::complex<double>: single precision would be no faster for one matrix, and would drift.
template <typename Scalar>
class DevelopmentStream {
 public:
  explicit DevelopmentStream(Generators<Scalar> generators);
  DevelopmentStream(DevelopmentStream&& other) noexcept;
  DevelopmentStream& operator=(DevelopmentStream&& other) noexcept;
  ~DevelopmentStream();

  /// Takes the next sample, of d values, without allocating. A sample that is not finite, or that
  /// makes the development overflow, throws and leaves the stream as it was.
  void push(std::span<const double> sample);
  /// Forgets the samples so far.
  void reset();

  /// (channels, m, m): the identity until the second sample. Valid until the next `push`.
  [[nodiscard]] std::span<const Scalar> state() const;
  [[nodiscard]] Index samples() const;
  [[nodiscard]] const Generators<Scalar>& generators() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace kinema
