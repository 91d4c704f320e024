#pragma once

#include <ucontext.h>

#include <functional>
#include <memory>

namespace snp::sim {

// Lets a second run, or a run's background work, take turns on one thread, so that a seed decides their
// order.
class Fiber : public std::enable_shared_from_this<Fiber> {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // The one whose body is running. Null outside of all.
  static Fiber* running();

  // Runs the body until it yields or ends.
  void resume();
  // From inside the body.
  void yield();
  bool ended() const { return ended_; }

 private:
  static void start();

  std::function<void()> body_;
  std::unique_ptr<char[]> stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  bool ended_ = false;
};

}  // namespace snp::sim
