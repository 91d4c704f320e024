#pragma once

#include "model/settings.h"
#include "resource/changes.h"
#include "resource/value.h"

// The `rollout` input, once it has passed the schema.
namespace snp {

// What is absent or unknown has its default.
RolloutSettings settingsOf(JsonView rollout);
// What the schema cannot say.
InputProblems rolloutProblems(const Json& rollout);

// Release 0.1 stored `requireZeroDowntime: false` as its default, so only this note shows that the user set
// it.
inline constexpr const char* acceptsDowntimeNote = "acceptsDowntime";
bool acceptsDowntime(const Json& inputs);
// Without the note, a stored `false` equals whatever the program says.
void ignoreFormerDefault(const Json& storedInputs, bool hasNote, InputChanges& changes);

// The input, unless a variable of the environment overrules it. None if neither says anything.
std::optional<OnDelete> onDeleteOf(const Json& inputs);

}  // namespace snp
