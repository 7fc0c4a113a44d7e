#include "runtime/unwind/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace chaperone {
namespace {

constexpr std::size_t kLongestSymbol = 1024;
constexpr std::size_t kLongestName = 4096;

// Every two of them can double the name, and the demangler has no limit of its own.
constexpr int kMostBackReferences = 28;

// S_, S0_, T_ and so on, in the Itanium C++ ABI.
int countBackReferences(std::string_view symbol) {
  int count = 0;
  bool isInReference = false;
  for (const char letter : symbol) {
    const bool isDigit = (letter >= '0' && letter <= '9') || (letter >= 'A' && letter <= 'Z');
    count += isInReference && letter == '_' ? 1 : 0;
    isInReference = letter == 'S' || letter == 'T' || (isInReference && isDigit);
  }
  return count;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(symbol.substr(0, kLongestName));
  if (!symbol.starts_with("_Z") || symbol.size() > kLongestSymbol ||
      countBackReferences(symbol) > kMostBackReferences) {
    return name;
  }
  const std::unique_ptr<char, void (*)(void*)> spelled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return spelled ? std::string(std::string_view(spelled.get()).substr(0, kLongestName)) : name;
}

}  // namespace chaperone
