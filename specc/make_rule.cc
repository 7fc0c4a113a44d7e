#include "specc/make_rule.h"

#include <algorithm>

namespace chaperone::specc {
namespace {

std::string escaped(std::string_view name) {
  std::string text;
  for (const char byte : name) {
    if (byte == ' ' || byte == '#' || byte == '$') {
      text += byte == '$' ? '$' : '\\';
    }
    text += byte;
  }
  return text;
}

}  // namespace

std::vector<std::string> readMakeRule(std::string_view rule) {
  std::vector<std::string> names(1);
  rule.remove_prefix(std::min(rule.find(": ") + 1, rule.size()));
  for (std::size_t i = 0; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      names.back() += rule[++i];
    } else if (rule[i] == ' ' || rule[i] == '\n' || pair == "\\\n") {
      names.emplace_back();
    } else {
      names.back() += rule[i];
    }
  }
  std::erase(names, "");
  return names;
}

std::string writeMakeRule(const std::string& target,
                          const std::vector<std::string>& prerequisites) {
  std::string rule = escaped(target) + ':';
  for (const std::string& name : prerequisites) {
    rule += ' ' + escaped(name);
  }
  return rule + '\n';
}

}  // namespace chaperone::specc
