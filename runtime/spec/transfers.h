#pragma once

#include "runtime/spec/session.h"

namespace chaperone::spec {

// At a call's entry, the most bytes that it can move; at its exit, how many it has.
Int countTransferred(Session& session);

// A program asks sendfile(2) and its kin for far more than there is, so the count that a rule sees
// is cut down to that. At the last word, this holds the call to it.
void keepPromisedCount(Session& session, Call& call);

}  // namespace chaperone::spec
