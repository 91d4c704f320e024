#pragma once

#include <set>
#include "base/context.h"
#include "simulator/disturbances.h"
#include "simulator/fiber.h"
#include "simulator/witness.h"

namespace snp::sim {

// One run of the provider: its clock, its output, and the fate of its calls. Once it is killed, its code
// still unwinds, but outside the world's time and to no effect.
class Process : public Clock, public Reporter {
 public:
  Process(World& world, Witness& witness, const Mishaps& mishaps);

  Instant now() override { return Instant(world.now + afterlife_ - slept_); }
  WallTime wallNow() override { return world.wallNow() + afterlife_; }
  void sleep(Duration duration) override;
  std::unique_ptr<Ticker> every(Duration period, std::function<void()> task) override;

  std::unique_ptr<Task> start(std::function<void()> work) override;

  void status(const std::string& line) override;
  void info(const std::string& text) override;
  void warn(const std::string& text) override { info(text); }

  const Context& context() const { return context_; }
  // Closes the laptop at the next moment at which no request is on its way. The monotonic clock stands still.
  void suspendSoon(Duration duration, std::function<void()> meanwhile);

  // The way of every call to the cluster or the cloud. One with no latency never hangs.
  Result<> read(Duration latency = 10ms);
  // By chance, lets up to two minutes pass. Returns whether it has.
  bool hang();
  // A call that hangs in the background holds up a run that waits for it.
  void noteWaitFor(const Fiber& task);
  Result<> write(const std::string& what, const std::function<Result<>()>& apply, Duration latency = 20ms);
  // The same behind the WriteGuard, as every write but the Lease's is.
  Result<> guardedWrite(const std::string& what, const std::function<Result<>()>& apply,
                        Duration latency = 20ms);
  // A write to a node, a pod or a pool. With no latency given, it takes as long as the API server does.
  Result<> change(const std::string& what, const std::function<Result<>()>& apply,
                  std::optional<Duration> latency = {});

  void noteList() {
    listedAt_ = world.now;
    witness.blindSince.reset();
  }
  void stallWatches(Duration length) { mishaps.watchOutage = {age(), length}; }
  void cancel() { cancellation_.request(); }
  bool killed() const { return killed_; }
  // Whether any call has failed by chance.
  bool unlucky() const { return unlucky_; }
  bool cancelled() const { return cancellation_.requested(); }
  int writes() const { return writes_; }
  Duration age() const { return world.now - startedAt_ - slept_; }

  World& world;
  Witness& witness;
  Mishaps mishaps;
  bool delayIsShared = false;  // the next change was sent together with the last one, which took the time
  Labels leases;               // those that it has not released, with the name under which it took each

 private:
  void pass(Duration duration);
  void suspendIfDue();
  void endIfDue();
  bool failsByChance();
  Result<> arrive(Duration latency);

  Cancellation cancellation_;
  Fiber* mainFiber_ = Fiber::running();
  std::set<const Fiber*> hanging_;  // in a call
  Disturbances disturbances_;
  Context context_;
  Duration startedAt_;
  Duration listedAt_ = 0s;
  Duration slept_ = 0s;
  std::optional<std::pair<Duration, std::function<void()>>> suspension_;
  bool suspended_ = false;
  int writing_ = 0;  // requests on their way
  bool wroteLast_ = false;
  bool lostReply_ = false;
  bool hasThrown_ = false;
  Duration afterlife_ = 0s;
  int writes_ = 0;
  bool killed_ = false;
  bool unlucky_ = false;
  std::string lastStatus_;
};

}  // namespace snp::sim
