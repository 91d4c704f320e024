// A CronJob owns no pod itself. It is read for its template, which must still find a node after a rollout.
#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

void readCronJob(JsonView object, SpecPool& specs, Controller& cronJob) {
  readTemplate(object["spec"]["jobTemplate"]["spec"], specs, cronJob);
  cronJob.replicas = 0;
}

}  // namespace

WorkloadKind cronJobKind() {
  return {"batch/v1", "CronJob", "cronjobs", {.endsByItself = true}, readCronJob};
}

}  // namespace snp
