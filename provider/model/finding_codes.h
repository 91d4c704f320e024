#pragma once

#include "model/harm.h"

// The findings, with their consequences. Those of the clouds are under cloud/. The names are stable, and a
// test holds docs/findings.md against them.
namespace snp::codes {

inline constexpr FindingCode localVolume{"local-volume", Consequence::dataLoss};
inline constexpr FindingCode localFiles{"local-files", Consequence::dataLoss};
inline constexpr FindingCode claimDeleted{"claim-deleted", Consequence::dataLoss};

inline constexpr FindingCode gap{"gap", Consequence::downtime};
inline constexpr FindingCode lastEndpoint{"last-endpoint", Consequence::downtime};
inline constexpr FindingCode localTraffic{"local-traffic", Consequence::downtime};
inline constexpr FindingCode stopsWithMachine{"stops-with-machine", Consequence::downtime};
inline constexpr FindingCode cannotWithdraw{"cannot-withdraw", Consequence::downtime};
inline constexpr FindingCode withdrawalRefused{"withdrawal-refused", Consequence::downtime};
inline constexpr FindingCode shortWithdrawal{"short-withdrawal", Consequence::downtime};
inline constexpr FindingCode shortGrace{"short-grace", Consequence::downtime};
inline constexpr FindingCode resetsConnections{"resets-connections", Consequence::downtime};

inline constexpr FindingCode noController{"no-controller", Consequence::noReturn};
inline constexpr FindingCode replacementRefused{"replacement-refused", Consequence::noReturn};
inline constexpr FindingCode configMissing{"config-missing", Consequence::noReturn};
inline constexpr FindingCode overQuota{"over-quota", Consequence::noReturn};
inline constexpr FindingCode stuckUpdate{"stuck-update", Consequence::noReturn};
inline constexpr FindingCode webhookDeadlock{"webhook-deadlock", Consequence::noReturn};
inline constexpr FindingCode orderedUnready{"ordered-unready", Consequence::noReturn};
inline constexpr FindingCode noFit{"no-fit", Consequence::noReturn};

inline constexpr FindingCode lastWorkloads{"last-workloads", Consequence::lastWorkloads};

inline constexpr FindingCode settingsNotDeclared{"settings-not-declared", Consequence::lostSetting};
inline constexpr FindingCode settingsNotCarried{"settings-not-carried", Consequence::lostSetting};

inline constexpr FindingCode ownPod{"own-pod", Consequence::stall};
inline constexpr FindingCode budgetForbids{"budget-forbids", Consequence::stall};
inline constexpr FindingCode twoBudgets{"two-budgets", Consequence::stall};
inline constexpr FindingCode budgetNeverAllows{"budget-never-allows", Consequence::stall};
inline constexpr FindingCode budgetSpent{"budget-spent", Consequence::stall};
inline constexpr FindingCode budgetHoldsUnready{"budget-holds-unready", Consequence::stall};
inline constexpr FindingCode evictionRefused{"eviction-refused", Consequence::stall};
inline constexpr FindingCode placeholderRefused{"placeholder-refused", Consequence::stall};
inline constexpr FindingCode cordonRefused{"cordon-refused", Consequence::stall};
inline constexpr FindingCode webhookDown{"webhook-down", Consequence::stall};
inline constexpr FindingCode canaryInProgress{"canary-in-progress", Consequence::stall};
inline constexpr FindingCode notReconciled{"not-reconciled", Consequence::stall};
inline constexpr FindingCode stuckTerminating{"stuck-terminating", Consequence::stall};
inline constexpr FindingCode neverEnds{"never-ends", Consequence::stall};
inline constexpr FindingCode slowStart{"slow-start", Consequence::stall};
inline constexpr FindingCode sharedVolume{"shared-volume", Consequence::stall};
inline constexpr FindingCode volumeAttached{"volume-attached", Consequence::stall};
inline constexpr FindingCode noRoom{"no-room", Consequence::stall};
inline constexpr FindingCode copiesStay{"copies-stay", Consequence::stall};
inline constexpr FindingCode noOrder{"no-order", Consequence::stall};

inline constexpr FindingCode unchecked{"unchecked", Consequence::unchecked};

inline constexpr FindingCode permissions{"permissions", Consequence::notPermitted};

inline constexpr FindingCode badAnnotation{"bad-annotation", Consequence::impossible};
inline constexpr FindingCode wrongCluster{"wrong-cluster", Consequence::impossible};
inline constexpr FindingCode poolBound{"pool-bound", Consequence::impossible};
inline constexpr FindingCode cannotRoll{"cannot-roll", Consequence::impossible};
inline constexpr FindingCode noTarget{"no-target", Consequence::impossible};
inline constexpr FindingCode cannotHold{"cannot-hold", Consequence::impossible};
inline constexpr FindingCode needsPromotion{"needs-promotion", Consequence::impossible};
inline constexpr FindingCode nodeInUse{"node-in-use", Consequence::impossible};
inline constexpr FindingCode nothingToAdopt{"nothing-to-adopt", Consequence::impossible};
inline constexpr FindingCode limitQuota{"limit-quota", Consequence::impossible};

inline constexpr FindingCode versionAhead{"version-ahead", Consequence::notYet};

inline constexpr FindingCode fleetDrift{"fleet-drift", Consequence::closedGate};
inline constexpr FindingCode fleetUnreadable{"fleet-unreadable", Consequence::closedGate};
inline constexpr FindingCode fleetOrder{"fleet-order", Consequence::closedGate};
inline constexpr FindingCode fleetUnhealthy{"fleet-unhealthy", Consequence::closedGate};
inline constexpr FindingCode fleetWait{"fleet-wait", Consequence::closedGate};
inline constexpr FindingCode fleetApproval{"fleet-approval", Consequence::closedGate};

inline constexpr FindingCode mayNotFit{"may-not-fit", Consequence::delay};
inline constexpr FindingCode tightRoom{"tight-room", Consequence::delay};
inline constexpr FindingCode undeclaredLabel{"undeclared-label", Consequence::delay};
inline constexpr FindingCode zoneUnknown{"zone-unknown", Consequence::delay};
inline constexpr FindingCode mayNotEnd{"may-not-end", Consequence::delay};
inline constexpr FindingCode waitsForPod{"waits-for-pod", Consequence::delay};
inline constexpr FindingCode canaryRunning{"canary-running", Consequence::delay};
inline constexpr FindingCode operatorBudget{"operator-budget", Consequence::delay};
inline constexpr FindingCode evictionGuarded{"eviction-guarded", Consequence::delay};
inline constexpr FindingCode longGrace{"long-grace", Consequence::delay};
inline constexpr FindingCode finalizer{"finalizer", Consequence::delay};
inline constexpr FindingCode evictionResponders{"eviction-responders", Consequence::delay};
inline constexpr FindingCode startUpTaint{"start-up-taint", Consequence::delay};
inline constexpr FindingCode unusedOverride{"unused-override", Consequence::delay};
inline constexpr FindingCode versionSkew{"version-skew", Consequence::delay};
inline constexpr FindingCode checkFails{"check-fails", Consequence::delay};
inline constexpr FindingCode windowClosed{"window-closed", Consequence::delay};
inline constexpr FindingCode engineTimeout{"engine-timeout", Consequence::delay};
inline constexpr FindingCode fleetAbsent{"fleet-absent", Consequence::delay};

inline constexpr FindingCode noSurge{"no-surge", Consequence::none};
inline constexpr FindingCode alreadyDown{"already-down", Consequence::none};
inline constexpr FindingCode addOnRestart{"add-on-restart", Consequence::none};
inline constexpr FindingCode newRevision{"new-revision", Consequence::none};
inline constexpr FindingCode waitedFor{"waited-for", Consequence::none};
inline constexpr FindingCode scratchFiles{"scratch-files", Consequence::none};
inline constexpr FindingCode notRehearsed{"not-rehearsed", Consequence::none};
inline constexpr FindingCode memberService{"member-service", Consequence::none};
inline constexpr FindingCode noProbe{"no-probe", Consequence::none};
inline constexpr FindingCode inFlight{"in-flight", Consequence::none};
inline constexpr FindingCode copiesMove{"copies-move", Consequence::none};
inline constexpr FindingCode takesTurns{"takes-turns", Consequence::none};
inline constexpr FindingCode settingsCarried{"settings-carried", Consequence::none};

}  // namespace snp::codes
