#pragma once

#include <memory>

#include "chaperone/setup.h"
#include "question.h"

namespace confine {

// Asks on the terminal behind the descriptor `terminal`, or if that is negative, behind standard
// input or error. Throws Error if there is none.
std::unique_ptr<Respondent> askOnTerminal(chaperone::Setup& setup, int terminal);

}  // namespace confine
