#pragma once

#include "runtime/spec/session.h"

// The calls that no rule names, and through which a program could undo what the rules have seen.

namespace chaperone::spec {

// Once the rules are indexed.
void watchSideDoors(Session& session, Setup& setup);

// At the entry of any call, after the rules.
void shutSideDoors(const Session& session, Call& call);

}  // namespace chaperone::spec
