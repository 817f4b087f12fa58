#pragma once

#include <span>

#include "kernels/portable.hpp"
#include "kinema/paths/group.hpp"
#include "paths/scalars.hpp"

namespace kinema {

/// One thread that does all of a job. A GPU's team of threads has the same interface.
struct Alone {
  KINEMA_PORTABLE static int rank() { return 0; }
  KINEMA_PORTABLE static int size() { return 1; }
  KINEMA_PORTABLE static void sync() {}
};

/// Imposes linear constraints on one m × m matrix, each by the smallest change that meets it. A
/// complex matrix has two `parts`, which the constraints do not mix. The team shares out the rows.
template <typename Real, typename Team = Alone>
class Constraints {
 public:
  KINEMA_PORTABLE Constraints(Real* entries, Index m, Index parts)
      : entries_(entries), m_(m), parts_(parts) {}

  KINEMA_PORTABLE void impose(Group group) {
    if (is_compact(group)) {
      skew(m_);
    }
    if (group == Group::su || group == Group::sl) {
      traceless();
    }
    if (group == Group::sp) {
      hamiltonian();
    }
    if (group == Group::se || group == Group::hyperbolic) {
      skew(m_ - 1);
      last_row(group == Group::hyperbolic);
    }
  }

 private:
  KINEMA_PORTABLE Real& at(Index i, Index j, Index part = 0) {
    return entries_[(i * m_ + j) * parts_ + part];
  }

  /// a = sign·b. Halving first leaves a pair that already agrees exactly as it is.
  KINEMA_PORTABLE static void tie(Real& a, Real sign, Real& b) {
    const Real mean = a / 2 + sign / 2 * b;
    b = sign * mean;
    a = mean;
  }

  template <typename Visit>
  KINEMA_PORTABLE static void each_row(Index rows, Visit visit) {
    for (Index i = Team::rank(); i < rows; i += Team::size()) {
      visit(i);
    }
    Team::sync();
  }

  /// Aᴴ = −A: the real part is skew, and the imaginary part symmetric.
  KINEMA_PORTABLE void skew(Index leading_size) {
    each_row(leading_size, [&](Index i) {
      for (Index j = i; j < leading_size; ++j) {
        tie(at(i, j), -1, at(j, i));
      }
      for (Index j = i; parts_ == 2 && j < leading_size; ++j) {
        tie(at(i, j, 1), 1, at(j, i, 1));
      }
    });
  }

  KINEMA_PORTABLE void traceless() {
    for (Index part = 0; part < parts_; ++part) {
      Real trace = 0;
      for (Index i = 0; i < m_; ++i) {
        trace += at(i, i, part);
      }
      Team::sync();
      each_row(m_, [&](Index i) { at(i, i, part) -= trace / static_cast<Real>(m_); });
    }
  }

  /// [[P, Q], [R, −Pᵀ]] with Q and R symmetric.
  KINEMA_PORTABLE void hamiltonian() {
    const Index half = m_ / 2;
    each_row(half, [&](Index i) {
      for (Index j = 0; j < half; ++j) {
        tie(at(i, j), -1, at(half + j, half + i));
      }
      for (Index j = i; j < half; ++j) {
        tie(at(i, half + j), 1, at(j, half + i));
        tie(at(half + i, j), 1, at(half + j, i));
      }
    });
  }

  /// Zero, or the last column's mirror image with a zero in the corner.
  KINEMA_PORTABLE void last_row(bool mirrored) {
    const Index last = m_ - 1;
    each_row(m_, [&](Index i) {
      if (mirrored && i < last) {
        tie(at(i, last), 1, at(last, i));
      } else {
        at(last, i) = 0;
      }
    });
  }

  Real* entries_;
  Index m_;
  Index parts_;
};

/// Projects m × m matrices orthogonally onto the group's algebra, in place. The map is its own
/// adjoint, so it also carries a gradient back from the projected generators to the given ones.
template <typename Scalar>
void project_onto_algebra(Group group, Index m, std::span<Scalar> matrices) {
  for (Index first = 0; first < std::ssize(matrices); first += m * m) {
    Constraints<RealOf<Scalar>>(as_reals(&matrices[first]), m, reals_in<Scalar>).impose(group);
  }
}

}  // namespace kinema
