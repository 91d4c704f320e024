#include "model/harm.h"

namespace snp {

bool Consent::covers(Consequence consequence) const {
  switch (consequence) {
    case Consequence::dataLoss:
      return dataLoss;
    case Consequence::downtime:
      return downtime;
    case Consequence::noReturn:
    case Consequence::unchecked:
      return noReturn;
    case Consequence::lastWorkloads:
      return lastWorkloads;
    case Consequence::closedGate:
      return closedGate;
    default:
      return false;
  }
}

Severity severityOf(Consequence consequence, const Consent& consent, Occasion occasion) {
  const bool accepted = consent.covers(consequence);
  switch (consequence) {
    case Consequence::dataLoss:
    case Consequence::downtime:
    case Consequence::noReturn:
    case Consequence::lastWorkloads:
      return accepted ? Severity::note : Severity::blocker;
    // `check` is made for a user who may only read.
    case Consequence::unchecked:
    case Consequence::notPermitted:
      return accepted || occasion == Occasion::check ? Severity::note : Severity::blocker;
    case Consequence::notYet:
      return occasion == Occasion::apply ? Severity::blocker : Severity::note;
    case Consequence::closedGate:
      return accepted ? Severity::warning : Severity::blocker;
    case Consequence::delay:
      return Severity::warning;
    case Consequence::none:
      return Severity::note;
    // A declared value or an override removes the cause of these, so they need no consent of their own.
    case Consequence::lostSetting:
    case Consequence::stall:
    case Consequence::impossible:
      break;
  }
  return Severity::blocker;
}

bool allows(const Consent& consent, const FindingCode& code) {
  return severityOf(code.consequence, consent) != Severity::blocker;
}

}  // namespace snp
