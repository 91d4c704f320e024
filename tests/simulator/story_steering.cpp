// Stories of a change that people steer.
#include <algorithm>

#include "simulator/story.h"

namespace snp::sim {

std::vector<std::string> Story::playSteered() && {
  chooseSetting();
  twoLineages_ = false;
  if (!create()) return sim_.witness.complaints();
  populate();
  chooseSteering();
  PoolSpec wanted = changed("large");
  wanted.size = old_.size;
  wanted.version.reset();
  if (dice_.chance(20)) {
    wanted = old_;
    wanted.expiry.names = {sim_.anyNode()};
  } else {
    wanted.machines.fields[typeField] = "large";
  }
  letClusterLive();
  dice_.chance(35) ? abortMidway(wanted) : holdAndGoOn(wanted);
  return sim_.witness.complaints();
}

void Story::chooseSteering() {
  RolloutSettings& settings = sim_.settings;
  // With no surge, going back would need a machine that has not been made.
  if (settings.maxSurge.value == 0) settings.maxSurge = {1};
  settings.maxUnavailable = {0};
  settings.steps = dice_.oneOf<std::vector<Amount>>({{}, {{1}}, {{1}, {50, true}}, {{2}}});
  settings.hold = dice_.oneOf({Hold::never, Hold::afterFirstStep, Hold::beforeRemoval});
  const Endpoint monitor{.service = ServiceAddress{"monitoring", "monitor:80"}};
  if (dice_.chance(50))
    settings.checks = {{.name = "up", .kind = Check::Kind::http, .interval = 2s, .endpoint = monitor}};
  if (dice_.chance(30)) settings.beforeNode = settings.afterNode = Hook{.endpoint = monitor};
  const Duration silentFrom = world_.now + dice_.upTo(1min);
  const Duration silentUntil = silentFrom + dice_.upTo(15s);
  world_.answerRequest = [=, this](const HttpRequest& request) -> Result<HttpResponse> {
    const bool isSilent = request.method == "GET" && world_.now >= silentFrom && world_.now < silentUntil;
    return isSilent ? fail(ErrorKind::unavailable, "no endpoint") : Result<HttpResponse>(HttpResponse{200});
  };
}

void Story::requestWhileRunning(Request request) {
  world_.after(dice_.upTo(dice_.oneOf<Duration>({10s, 40s})), [this, request] {
    const Record record = sim_.record();
    if (record.history.back().endedAt || !record.history.back().takesRequests) return;
    sim_.request(request);
    requestSent_ = true;
  });
}

void Story::abortMidway(const PoolSpec& wanted) {
  sim_.settings.hold = Hold::never;
  requestWhileRunning(Request::abort);
  const auto result = sim_.up(wanted, calm());
  world_.advance(41s);
  if (result) return finishWith(wanted);
  if (!requestSent_ || result.error().message.find("safenodepool abort") == std::string::npos) {
    expect(result, "a run that nobody aborted");
  } else if (result.error().message.starts_with("Rolled back")) {
    if (!firstMachinesRemain()) sim_.witness.object("an abort lost an old machine");
    sim_.expectConverged(old_);
  } else {
    if (sim_.up(wanted, calm())) sim_.witness.object("an aborted change went on by itself");
    sim_.request(Request::promote);
    finishWith(wanted);
  }
}

void Story::expectHeld(const PoolSpec& wanted) {
  sim_.witness.expectNoneDetached();
  if (sim_.settings.hold != Hold::never && !firstMachinesRemain())
    sim_.witness.object("a machine went before the promotion");
  world_.advance(41s + dice_.upTo(1min));
  if (!sim_.up(wanted, calm()) || !sim_.held || sim_.lastRunWrote())
    sim_.witness.object("a plain run did not leave it held");
}

void Story::holdAndGoOn(const PoolSpec& wanted) {
  if (dice_.chance(40)) std::ignore = sim_.up(wanted, mishaps());
  if (!sim_.held && dice_.chance(50)) requestWhileRunning(Request::pause);
  if (!expect(sim_.up(wanted, calm()), "the run to the hold")) return;
  if (!sim_.held) {
    if (sim_.settings.hold != Hold::never) sim_.witness.object("the run passed its hold");
    world_.advance(41s);
    return finishWith(wanted);
  }
  expectHeld(wanted);
  const int sequel = dice_.between(0, 4);
  if (sequel <= 1 && firstMachinesRemain()) {
    if (sequel == 0) expect(sim_.undo(calm()), "the undo");
    if (sequel == 1 && dice_.chance(40)) std::ignore = sim_.up(old_, mishaps());
    finishWith(old_);
    if (!firstMachinesRemain()) sim_.witness.object("going back from a hold replaced old machines");
    return;
  }
  if (sequel == 2 && sim_.settings.hold != Hold::never) {
    sim_.settings.hold = Hold::never;
  } else {
    sim_.request(Request::promote);
  }
  if (dice_.chance(40)) std::ignore = sim_.up(wanted, mishaps());
  if (!expect(sim_.up(wanted, calm()), "the promoted run")) return;
  // A pause came first, so the hold is still ahead.
  if (sim_.held && requestSent_) sim_.request(Request::promote);
  finishWith(wanted);
}

}  // namespace snp::sim
