#pragma once

#include <functional>
#include <string>
#include <vector>

#include "chaperone/rule_file.h"
#include "model.h"

// All of these throw Error.

namespace anomaly {

Model parseModel(const std::vector<chaperone::RuleLine>& lines, const std::string& file);
Model readModel(const std::string& file);
std::string textOf(const Model& model);

// Replaces the file in one step, with what `change` makes of what is there now. So neither a crash
// nor another run that ends at the same time loses anything.
void updateModel(const std::string& file, const std::function<void(Model&)>& change);

}  // namespace anomaly
