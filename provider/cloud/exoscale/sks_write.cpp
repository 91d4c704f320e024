#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/exoscale/nodepool.h"
#include "cloud/exoscale/sks.h"
#include "cloud/fields.h"

namespace snp::exoscale {
namespace {

// The API has no idempotency token, and a second create would not be harmless.
constexpr Duration lateCreation = 20s;

std::string about(std::string_view verb, const std::string& poolName) {
  return fmt::format("{} pool \"{}\"", verb, poolName);
}

// The pool with these marks that `before` did not have. Null if there is none.
const Json& newPoolIn(JsonView cluster, JsonView before, const PoolMarks& marks) {
  for (const JsonView nodepool : cluster["nodepools"].items()) {
    const auto found = PoolMarks::fromLabels(nodepool["labels"].textMap());
    if (found && *found == marks && nodepoolIn(before, nodepool["id"].text()).is_null())
      return nodepool.json();
  }
  return nodepoolIn(cluster, "");
}

}  // namespace

std::string Sks::pathOf(const Pool& pool) const {
  return fmt::format("/sks-cluster/{}/nodepool/{}", urlEscape(options_.clusterId), urlEscape(pool.id));
}

// Each write follows a fresh look at the cluster, so one that was applied is not sent again.
Result<std::string> Sks::apply(const Change& change) {
  using Kind = WriteOutcome::Kind;
  const Context& context = api_->context();
  const std::string waitingFor = about("Exoscale to finish with", change.poolName);
  Instant resendAt = context.clock.now();
  std::optional<Instant> doubtSince;
  WriteOutcome last;
  SNP_TRY(pollUntil(context, waitingFor, polling, [&]() -> Result<bool> {
    SNP_LET(found, cluster());
    SNP_LET(step, change.plan(found, doubtSince.has_value()));
    if (step.kind == Step::Kind::finish) return true;
    if (step.kind == Step::Kind::wait) {
      last = {};  // a refusal may have been for this very reason
      context.reporter.status(fmt::format("Waiting for {}.", waitingFor));
      return false;
    }
    if (last.kind == Kind::refused) return fail(last.error);
    const Instant now = context.clock.now();
    if (now < resendAt) return false;
    if (last.kind == Kind::lost && now - doubtSince.value_or(now) > RetryPolicy::of(context).patience)
      return fail(last.error);

    last = api_->write(step.request);
    if (last.kind == Kind::failed) return fail(last.error);
    if (last.kind == Kind::busy) context.reporter.status(fmt::format("Waiting for {}.", waitingFor));
    if (last.kind == Kind::lost) {
      doubtSince = doubtSince.value_or(context.clock.now());
      resendAt = context.clock.now() + change.lateness;
      context.reporter.status(
          fmt::format("No clear answer to the request to {}. Looking for its effect.", step.request.name));
    }
    return last.kind == Kind::done;
  }));
  return last.reference;
}

Sks::Planner Sks::onceFree(const Pool& pool,
                           std::function<Result<Step>(const Json&, const Json&, bool)> plan) {
  return [id = pool.id, name = pool.name, plan = std::move(plan)](const Json& cluster,
                                                                  bool inDoubt) -> Result<Step> {
    const Json& nodepool = nodepoolIn(cluster, id);
    if (nodepool.is_null()) return fail(ErrorKind::notFound, "pool \"{}\" ({}) no longer exists", name, id);
    const PoolState state = stateOf(nodepool);
    if (state == PoolState::busy || state == PoolState::deleting) return Step{Step::Kind::wait};
    return plan(cluster, nodepool, inDoubt);
  };
}

Result<Json> Sks::awaitCluster(const std::string& waitingFor, Duration patience,
                               const std::function<bool(const Json&)>& holds) {
  Result<Json> found;
  SNP_TRY(pollUntil(api_->context(), waitingFor, {patience, polling.longestDelay}, [&] {
    found = cluster();
    return found.map(holds);
  }));
  return found;
}

Result<Pool> Sks::createPool(const PoolSpec& spec, const PoolMarks& marks) {
  if (spec.size < 1)
    return fail(ErrorKind::invalid, "size: Exoscale cannot create pool \"{}\" with no node", spec.name);
  SNP_LET(type, types_.require(typeNameIn(spec.machines.fields)));
  const Request request{about("create", spec.name),
                        fmt::format("/sks-cluster/{}/nodepool", urlEscape(options_.clusterId)), "POST",
                        creationBody(spec, marks, type.id)};
  std::optional<Json> before;
  const auto plan = [&](const Json& cluster, bool inDoubt) -> Result<Step> {
    if (!before) before = cluster;
    if (inDoubt && !newPoolIn(cluster, *before, marks).is_null()) return Step{};
    return Step{Step::Kind::send, request};
  };
  SNP_LET(id, apply({spec.name, plan, lateCreation}));

  const auto made = [&](JsonView cluster) -> const Json& {
    const Json& referred = nodepoolIn(cluster, id);
    return referred.is_null() ? newPoolIn(cluster, before.value_or(Json()), marks) : referred;
  };
  SNP_LET(found, awaitCluster(about("Exoscale to list", spec.name), 2min,
                              [&](const Json& cluster) { return !made(cluster).is_null(); }));
  return poolIn(found, made(found));
}

Result<> Sks::updatePool(const Pool& present, const Pool& wanted) {
  if (present.machines.fields.contains("/storageLvm") != wanted.machines.fields.contains("/storageLvm")) {
    return fail(ErrorKind::invalid,
                "exoscale.storageLvm cannot change within pool \"{}\". Set rollout.strategy to blueGreen",
                present.name);
  }
  std::string typeId;
  if (const std::string name = typeNameIn(wanted.machines.fields);
      name != typeNameIn(present.machines.fields)) {
    SNP_LET(type, types_.require(name));
    typeId = type.id;
  }
  const auto plan = [&](JsonView cluster, JsonView nodepool, bool /*inDoubt*/) -> Result<Step> {
    std::string body =
        updateBody(nodepool, present, wanted, typeId, cluster["default-security-group-id"].text());
    if (body.empty()) return Step{};
    return Step{Step::Kind::send, {about("update", present.name), pathOf(present), "PUT", std::move(body)}};
  };
  SNP_TRY(apply({present.name, onceFree(present, plan)}));
  return {};
}

Result<> Sks::growPool(const Pool& pool, int size) {
  const auto plan = [&](const Json& /*cluster*/, JsonView nodepool, bool /*inDoubt*/) -> Result<Step> {
    if (nodepool["size"].count() >= size) return Step{};
    return Step{Step::Kind::send,
                {about("grow", pool.name), pathOf(pool) + ":scale", "PUT", jsonText({{"size", size}})}};
  };
  SNP_TRY(apply({pool.name, onceFree(pool, plan)}));
  return {};
}

}  // namespace snp::exoscale
