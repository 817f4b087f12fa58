#include "kinema/core/parallel.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

#include "core/cpu_quota.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"

namespace kinema {
namespace {

constexpr int max_threads = 1024;
#ifdef __SANITIZE_THREAD__  // The tests' jobs are small, and only shared work can show a race.
constexpr double min_seconds_per_thread = 1e-9;
#else
constexpr double min_seconds_per_thread = 30e-6;
#endif
constexpr std::chrono::milliseconds interrupt_interval{50};

std::atomic<void (*)()> interrupt_hook{nullptr};
thread_local int thread_cap = max_threads;
/// On a worker thread: whether its job has failed on another thread.
thread_local const std::atomic<bool>* job_failed = nullptr;

int get_default_thread_count() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): Kinema never writes to the environment.
  if (const char* setting = std::getenv("OMP_NUM_THREADS")) {
    if (const long count = std::strtol(setting, nullptr, 10); count > 0) {
      return static_cast<int>(std::min<long>(count, max_threads));
    }
  }
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return std::min(CPU_COUNT(&allowed), internal::read_cpu_quota("/").value_or(max_threads));
  }
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

std::atomic<int>& get_thread_limit() {
  static std::atomic<int> limit{get_default_thread_count()};
  return limit;
}

/// One call of `parallel_for`. Each thread that joins takes tasks until none is left.
struct Job {
  Index count;
  const std::function<void(Index)>& task;
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure{};

  void run_tasks() noexcept {
    run_guarded([this] {
      for (Index index = next++; index < count; index = next++) {
        if (index > 0) {
          check_interrupt();
        }
        task(index);
      }
    });
  }

  /// The first exception ends the job.
  void run_guarded(auto action) noexcept {
    try {
      if (!failed) {
        action();
      }
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) {
        failure = std::current_exception();
      }
    }
  }
};

/// Waking a sleeping thread takes longer than many jobs do, so a wait begins by polling.
void poll_briefly(auto done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (!done() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
}

/// Worker threads that run one job at a time and live as long as the process.
class Pool {
 public:
  /// Never destroyed. A forked child has none of its parent's threads, and starts a new pool.
  static Pool& instance() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  void run(Job& job, int worker_count) {
    std::unique_lock lock(mutex_);
    if (busy_) {
      lock.unlock();
      job.run_tasks();
      return;
    }
    for (; started_ < worker_count; ++started_) {
      std::thread([this] { run_worker_loop(); }).detach();
    }
    busy_ = true;
    job_ = &job;
    open_slots_ = worker_count;
    lock.unlock();
    job_posted_.notify_all();

    job.run_tasks();

    lock.lock();
    open_slots_ = 0;
    lock.unlock();
    const auto finished = [this] { return working_ == 0; };
    poll_briefly(finished);
    lock.lock();
    while (!workers_finished_.wait_for(lock, interrupt_interval, finished)) {
      lock.unlock();
      job.run_guarded(check_interrupt);
      lock.lock();
    }
    busy_ = false;
  }

 private:
  [[noreturn]] void run_worker_loop() {
    while (true) {
      const auto has_open_slot = [this] { return open_slots_ > 0; };
      poll_briefly(has_open_slot);
      std::unique_lock lock(mutex_);
      job_posted_.wait(lock, has_open_slot);
      --open_slots_;
      ++working_;
      Job& job = *job_;
      lock.unlock();
      job_failed = &job.failed;
      job.run_tasks();
      lock.lock();
      --working_;
      workers_finished_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable workers_finished_;
  Job* job_ = nullptr;
  int started_ = 0;
  bool busy_ = false;
  // Written under the mutex, and also read without it.
  std::atomic<int> open_slots_{0};
  std::atomic<int> working_{0};
};

}  // namespace

int num_threads() {
  return get_thread_limit();
}

void set_num_threads(int count) {
  require(count >= 1 && count <= max_threads, "the number of threads must be from 1 to {}, got {}",
          max_threads, count);
  get_thread_limit() = count;
}

void cap_threads(int count) {
  thread_cap = count > 0 ? count : max_threads;
}

int choose_thread_count(double seconds) {
  const int max_count = std::min(num_threads(), thread_cap);
  return static_cast<int>(std::clamp<double>(seconds / min_seconds_per_thread, 1, max_count));
}

void set_interrupt_hook(void (*hook)()) {
  interrupt_hook = hook;
}

void check_interrupt() {
  if (job_failed != nullptr) {
    if (*job_failed) {
      throw Error("another thread has ended this job");
    }
  } else if (const auto hook = interrupt_hook.load()) {
    thread_local std::chrono::steady_clock::time_point next_call;
    if (const auto now = std::chrono::steady_clock::now(); now >= next_call) {
      next_call = now + interrupt_interval;
      hook();
    }
  }
}

void parallel_for(Index count, double seconds, const std::function<void(Index)>& task) {
  Job job{count, task};
  const auto worker_count =
      static_cast<int>(std::min<Index>(choose_thread_count(seconds), count)) - 1;
  if (worker_count > 0) {
    Pool::instance().run(job, worker_count);
  } else {
    job.run_tasks();
  }
  if (job.failure) {
    std::rethrow_exception(job.failure);
  }
}

}  // namespace kinema
