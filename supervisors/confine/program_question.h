#pragma once

#include <memory>
#include <string>
#include <vector>

#include "chaperone/setup.h"
#include "file_policy.h"
#include "question.h"

namespace confine {

// The file of --ask-with, found as a shell would. Throws Error.
std::string findAskingProgram(const std::string& name, const std::string& startDirectory);

// Hands each question to that program, which runs unconfined with this environment.
std::unique_ptr<Respondent> askProgram(const chaperone::Setup& setup, const std::string& program,
                                       std::vector<std::string> environment,
                                       const FilePolicy& files);

}  // namespace confine
