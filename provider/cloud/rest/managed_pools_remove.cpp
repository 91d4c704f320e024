// The part of ManagedPools that removes machines.
#include <algorithm>

#include "base/text.h"
#include "cloud/rest/managed_pools.h"

namespace snp::rest {
namespace {

using Kind = WriteAnswer::Kind;

RemovalAnswer answerOf(const WriteAnswer& answer) {
  return answer.kind == Kind::unclear ? RemovalAnswer::unclear(answer.reason)
                                      : RemovalAnswer::busy(answer.reason);
}

}  // namespace

Result<std::vector<Machine>> ManagedPools::machinesAmong(const Pool& pool, const Names& ids) {
  SNP_LET(all, machines(pool));
  std::erase_if(all, [&](const Machine& machine) { return !ids.contains(machine.id); });
  return std::move(all);
}

Result<RemovalAnswer> ManagedPools::removeMachines(const Clearance& clearance) {
  const Pool& pool = clearance.pool();
  SNP_LET(found, lookAt(pool));
  if (found.pool.state == PoolState::busy) return RemovalAnswer::busy("it is busy");
  SNP_LET(going, machinesAmong(pool, clearance.machineIds()));
  std::erase_if(going, [](const Machine& machine) { return machine.leaving; });

  // The cloud would refuse, or put new machines in their place.
  const int remaining = std::max(0, found.pool.size - static_cast<int>(going.size()));
  if (const auto bounds = boundsIn(found.pool.liveFields);
      bounds && bounds->least > remaining && !going.empty()) {
    SNP_TRY(setBounds(pool, bounds->around(remaining)));
    return RemovalAnswer::busy("its autoscaler's minimum had to be lowered");
  }

  std::vector<std::pair<Request, HttpResponse>> taken;
  RemovalAnswer outcome;
  for (Request& request : going.empty() ? std::vector<Request>{} : removals(found, going)) {
    auto answer = api_->write(request);
    if (answer && answer->kind == Kind::taken) {
      taken.emplace_back(std::move(request), std::move(answer->response));
      continue;
    }
    if (taken.empty()) return answer.map(answerOf);
    outcome = {RemovalAnswer::Kind::partial, answer ? answer->reason : answer.error().message};
    break;
  }
  for (const auto& [request, response] : taken) SNP_TRY(awaitOperation(request, response));
  if (outcome.kind == RemovalAnswer::Kind::partial) return outcome;
  SNP_TRY(poll(about(api_->cloud() + " to remove machines of", pool.name), [&] {
    return machinesAmong(pool, clearance.machineIds()).map([](const auto& left) { return left.empty(); });
  }));
  return outcome;
}

Result<RemovalAnswer> ManagedPools::deletePool(const Clearance& clearance) {
  const Pool& pool = clearance.pool();
  const auto found = lookAt(pool);
  if (failedWith(found, ErrorKind::notFound)) return RemovalAnswer{};
  if (!found) return fail(found.error());
  if (found->pool.state != PoolState::deleting) {
    if (found->pool.state == PoolState::busy) return RemovalAnswer::busy("it is busy");
    if (!clearance.coversSize(found->pool.size)) return RemovalAnswer::grown();
    const Request request = deletion(*found, clearance.intent());
    SNP_LET(answer, api_->write(request));
    if (answer.kind != Kind::taken) return answerOf(answer);
    SNP_TRY(awaitOperation(request, answer.response));
  }
  SNP_TRY(poll(about(api_->cloud() + " to delete", pool.name), [&]() -> Result<bool> {
    const auto now = lookAt(pool);
    if (!now) return failedWith(now, ErrorKind::notFound) ? Result<bool>(true) : fail(now.error());
    if (now->pool.state != PoolState::failed) return false;
    return fail(ErrorKind::failed, "{} could not delete pool {} ({})", api_->cloud(), pool.name,
                now->pool.problem);
  }));
  return RemovalAnswer{};
}

}  // namespace snp::rest
