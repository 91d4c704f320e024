#include "cloud/rest/managed_pools.h"

#include <algorithm>

#include "base/text.h"
#include "cloud/fields.h"
#include "cloud/polling.h"
#include "net/retry.h"

namespace snp::rest {
namespace {

// GKE takes up to a minute a node to change a pool's labels.
constexpr Polling polling{3h, 10s};
// How long a write gets to show, or a cloud to answer clearly.
constexpr Duration doubtPatience = 2min;

}  // namespace

std::string about(std::string_view verb, const std::string& poolName) {
  return fmt::format("{} pool {}", verb, poolName);
}

Result<> ManagedPools::poll(const std::string& waitingFor, const std::function<Result<bool>()>& isDone) {
  return pollUntil(api_->context(), waitingFor, polling, isDone);
}

Result<std::vector<Pool>> ManagedPools::pools() {
  SNP_LET(objects, listObjects());
  std::vector<Pool> all;
  for (const Json& object : objects) {
    SNP_LET(pool, poolOf(object));
    all.push_back(std::move(pool));
  }
  return all;
}

Result<Findings> ManagedPools::check(const PoolSpec& spec, const ExtraCapacity& extra) {
  SNP_LET(found, cluster());
  Findings findings = checkAutoUpgrade(spec, found);
  if (extra.extraPools == 0 && extra.extraMachines == 0) return findings;
  // A new pool's minimum can be no more than its first size. Most clouds grow a pool only with its autoscaler
  // off, and a kill would leave it so. Only the program could bring the bounds back.
  if (const auto bounds = boundsIn(spec.liveFields); bounds && !spec.maxSize) {
    const bool losesMinimum = extra.extraPools > 0 && bounds->least > extra.extraMachines;
    const bool grows = extra.extraPools == 0 || extra.extraMachines < spec.size;
    if (losesMinimum || (grows && !growsBesideAutoscaler())) {
      findings.push_back(
          {codes::settingsNotDeclared, "pool " + spec.name,
           fmt::format("it could lose its autoscaler's bounds of {} and {}", bounds->least, bounds->most),
           "Declare them as size and maxSize.", "maxSize"});
    }
  }
  SNP_LET(all, pools());
  SNP_LET(refusals, checkNewMachines(spec, extra, found, all));
  std::ranges::move(refusals, std::back_inserter(findings));
  return findings;
}

Result<Listed> ManagedPools::lookAt(const Pool& pool) {
  SNP_LET(object, readObject(pool.id));
  SNP_LET(found, poolOf(object));
  const std::string& lineage = found.marks.lineage;
  if (!lineage.empty() && !pool.marks.lineage.empty() && lineage != pool.marks.lineage)
    return fail(ErrorKind::notFound, "pool {} is gone, and another has taken its name", pool.name);
  return Listed{std::move(object), std::move(found)};
}

Result<> ManagedPools::converge(const std::string& poolName, const std::function<NextRequest()>& next) {
  const Context& context = api_->context();
  const std::string waitingFor = about(api_->cloud() + " to finish with", poolName);
  std::string taken;  // the last request that the cloud took
  std::optional<Instant> doubtSince;
  const auto doubt = [&](const std::string& reason) -> Result<bool> {
    doubtSince = doubtSince.value_or(context.clock.now());
    if (context.clock.now() - *doubtSince > doubtPatience) return fail(Error{ErrorKind::unavailable, reason});
    return false;
  };
  const auto wait = [&](const std::string& reason, Duration delay = 0s) -> Result<bool> {
    context.reporter.status(fmt::format("Waiting for {}: {}.", waitingFor, reason));
    return pauseWhileWaiting(context, delay, waitingFor).map([] { return false; });
  };
  return poll(waitingFor, [&]() -> Result<bool> {
    while (true) {
      const NextRequest planned = next();
      if (failedWith(planned, ErrorKind::conflict)) return wait(planned.error().message);
      if (!planned || !*planned) return planned.map([](const auto&) { return true; });
      const Request& request = **planned;
      if (request.url + request.body == taken)
        return doubt(
            fmt::format("{} took the request to {}, but does not show it", api_->cloud(), request.name));

      SNP_LET(answer, api_->write(request));
      if (answer.kind == WriteAnswer::Kind::unclear) return doubt(answer.reason);
      if (answer.kind == WriteAnswer::Kind::turnedAway) {
        return answer.response.status == 0
                   ? doubt(answer.reason)
                   : wait(answer.reason, askedDelay(answer.response, context.clock.wallNow()));
      }
      SNP_TRY(awaitOperation(request, answer.response));
      taken = request.url + request.body;
      doubtSince.reset();
    }
  });
}

Result<> ManagedPools::change(const Pool& pool, const std::function<void(Pool& target)>& edit) {
  Pool known = pool;
  return converge(pool.name, [&]() -> NextRequest {
    SNP_LET(found, lookAt(known));
    if (found.pool.state == PoolState::deleting)
      return fail(ErrorKind::notFound, "pool {} is being deleted", pool.name);
    Pool target = found.pool;
    edit(target);
    // A handover changes the lineage.
    if (target.marks.lineage != pool.marks.lineage) known.marks = {};
    if (const auto bounds = boundsIn(target.liveFields))
      target.liveFields = withBounds(target.liveFields, bounds->around(target.size));
    SNP_LET(request, nextWrite(found, target));
    if (request && found.pool.state == PoolState::busy) return fail(ErrorKind::conflict, "it is busy");
    return std::move(request);
  });
}

Result<> ManagedPools::setBounds(const Pool& pool, std::optional<Bounds> bounds) {
  return change(pool, [&](Pool& target) { target.liveFields = withBounds(target.liveFields, bounds); });
}

Result<Pool> ManagedPools::createPool(const PoolSpec& spec, const PoolMarks& marks) {
  PoolSpec bounded = spec;
  if (const auto bounds = boundsIn(spec.liveFields))
    bounded.liveFields = withBounds(spec.liveFields, bounds->around(spec.size));
  SNP_LET(request, creation(bounded, marks));
  Pool created;
  // A name is unique, so a request whose reply was lost can be sent again.
  SNP_TRY(converge(spec.name, [&]() -> NextRequest {
    SNP_LET(all, pools());
    const auto found = std::ranges::find(all, spec.name, &Pool::name);
    if (found == all.end()) return request;
    if (found->marks != marks)
      return fail(ErrorKind::failed, "another pool has just taken the name {}", spec.name);
    created = *found;
    return std::nullopt;
  }));
  if (created.size < spec.size) SNP_TRY(growPool(created, spec.size));
  return lookAt(created).map([](const Listed& found) { return found.pool; });
}

Result<> ManagedPools::updatePool(const Pool& present, const Pool& wanted) {
  if (wanted.name != present.name || wanted.machines != present.machines)
    return fail(ErrorKind::invalid, "the name and the machines of pool {} cannot change in place",
                present.name);
  return change(present, [&](Pool& target) {
    target.marks = wanted.marks;
    target.logicalName = wanted.logicalName;
    target.liveFields = withChanges(target.liveFields, present.liveFields, wanted.liveFields);
  });
}

Result<> ManagedPools::growPool(const Pool& pool, int size) {
  const auto grow = [&] {
    return change(pool, [&](Pool& target) { target.size = std::max(target.size, size); });
  };
  SNP_LET(found, lookAt(pool));
  const auto bounds = boundsIn(found.pool.liveFields);
  if (!bounds || growsBesideAutoscaler() || found.pool.size >= size) return grow();
  SNP_TRY(setBounds(pool, std::nullopt));
  const auto grown = grow();
  const auto restored = setBounds(pool, bounds);
  return grown ? restored : grown;
}

}  // namespace snp::rest
