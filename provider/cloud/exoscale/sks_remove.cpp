// The part of Sks that removes machines.
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/exoscale/nodepool.h"
#include "cloud/exoscale/sks.h"
#include "cloud/fields.h"

namespace snp::exoscale {
namespace {

// How long an eviction with a lost reply gets to show. A second one would not be harmless.
constexpr Duration lateEviction = 10s;

RemovalAnswer busyAnswer(JsonView nodepool) {
  return RemovalAnswer::busy(fmt::format(R"(Exoscale gives its state as "{}")", nodepool["state"].text()));
}

}  // namespace

Result<RemovalAnswer> Sks::sendRemoval(const Pool& pool, const Request& request, Duration lateness,
                                       const std::function<bool(const Json&)>& hasBegun) {
  using Kind = WriteOutcome::Kind;
  const WriteOutcome outcome = api_->write(request);
  if (outcome.kind == Kind::done) return RemovalAnswer{};
  if (outcome.kind == Kind::busy) return RemovalAnswer::busy(outcome.error.message);
  if (outcome.kind == Kind::failed) return fail(outcome.error);

  const Context& context = api_->context();
  const Instant end = context.clock.now() + lateness;
  RemovalAnswer answer;
  SNP_TRY(pollUntil(context, "Exoscale to " + request.name, polling, [&]() -> Result<bool> {
    SNP_LET(found, cluster());
    const Json& nodepool = nodepoolIn(found, pool.id);
    if (nodepool.is_null()) return true;
    if (outcome.kind == Kind::refused) {
      // Another operation may have begun between our look and our request.
      const PoolState state = stateOf(nodepool);
      if (state != PoolState::busy && state != PoolState::deleting) return fail(outcome.error);
      answer = busyAnswer(nodepool);
      return true;
    }
    if (hasBegun(nodepool)) return true;
    if (context.clock.now() < end) return false;
    answer = RemovalAnswer::unclear(outcome.error.message);
    return true;
  }));
  return answer;
}

Result<std::vector<std::string>> Sks::remainingOf(const Pool& pool, const Names& machineIds) {
  SNP_LET(members, machines(pool));
  std::vector<std::string> remaining;
  for (const auto& machine : members) {
    if (!machine.leaving && machineIds.contains(machine.id)) remaining.push_back(machine.id);
  }
  return asSet(remaining);
}

Result<RemovalAnswer> Sks::removeMachines(const Clearance& clearance) {
  const Pool& pool = clearance.pool();
  SNP_LET(found, cluster());
  const Json& nodepool = nodepoolIn(found, pool.id);
  if (nodepool.is_null())
    return fail(ErrorKind::notFound, R"(pool "{}" ({}) no longer exists)", pool.name, pool.id);
  if (const PoolState state = stateOf(nodepool); state == PoolState::busy || state == PoolState::deleting)
    return busyAnswer(nodepool);
  SNP_LET(going, remainingOf(pool, clearance.machineIds()));
  if (going.empty()) return RemovalAnswer{};

  const Request request{
      .name = fmt::format(R"(remove {} from pool "{}")", counted(std::ssize(going), "machine"), pool.name),
      .path = pathOf(pool) + ":evict",
      .method = "PUT",
      .body = jsonText({{"instances", going}}),
      .singleTry = true};
  bool replyWasLost = false;
  // A lower size says that the request was taken, though the machines may not show it yet.
  const auto hasShrunk = [&](JsonView now) {
    replyWasLost = true;
    return now["size"].count() < JsonView(nodepool)["size"].count();
  };
  SNP_LET(answer, sendRemoval(pool, request, lateEviction, hasShrunk));
  if (answer.kind != RemovalAnswer::Kind::done || !replyWasLost) return answer;

  SNP_TRY(pollUntil(api_->context(), "Exoscale to " + request.name, polling, [&] {
    return remainingOf(pool, clearance.machineIds()).map([](const auto& ids) { return ids.empty(); });
  }));
  return answer;
}

Result<RemovalAnswer> Sks::deletePool(const Clearance& clearance) {
  const Pool& pool = clearance.pool();
  const std::string action = fmt::format(R"(delete pool "{}")", pool.name);
  const auto isDeleting = [](JsonView nodepool) { return stateOf(nodepool) == PoolState::deleting; };
  const auto attempt = [&]() -> Result<RemovalAnswer> {
    SNP_LET(found, cluster());
    const Json& nodepool = nodepoolIn(found, pool.id);
    if (nodepool.is_null()) return RemovalAnswer{};
    if (!isDeleting(nodepool)) {
      if (stateOf(nodepool) == PoolState::busy) return busyAnswer(nodepool);
      if (!clearance.coversSize(JsonView(nodepool)["size"].count())) return RemovalAnswer::grown();
      const Request request{.name = action, .path = pathOf(pool), .method = "DELETE", .singleTry = true};
      SNP_LET(answer, sendRemoval(pool, request, 0s, isDeleting));
      if (answer.kind != RemovalAnswer::Kind::done) return answer;
    }
    SNP_TRY(awaitCluster("Exoscale to " + action, polling.patience,
                         [&](JsonView now) { return nodepoolIn(now, pool.id).is_null(); }));
    return RemovalAnswer{};
  };
  auto answer = attempt();
  // The cluster is gone, and the pool with it.
  return failedWith(answer, ErrorKind::notFound) ? RemovalAnswer{} : answer;
}

}  // namespace snp::exoscale
