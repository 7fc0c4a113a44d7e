// Counts the stamps of the guest `stamped` in the memory that goes back to the kernel.

#include <array>
#include <string>

#include "chaperone/inspector.h"
#include "chaperone/plugin.h"

namespace {

using namespace chaperone;

class Peek : public Supervisor {
 public:
  void configure(Setup& setup) override { setup.setRole(Role::Observe); }

  void onRelease(const Release& release) override {
    for (const MemoryRange& range : release.ranges) {
      std::string bytes(range.size(), '\0');
      bytes.resize(readMemory(Address{range.begin}, bytes));
      *unreadable_ += range.size() - bytes.size();
      for (std::size_t at = 0; (at = bytes.find("STAMP-OF-", at)) != std::string::npos; ++at) {
        ++stamps_->at(static_cast<std::size_t>(release.cause));
      }
    }
  }

  void onTreeEnd() override {
    report({.details = {{"call", unsignedValue(stamps_->at(0))},
                        {"exec", unsignedValue(stamps_->at(1))},
                        {"end", unsignedValue(stamps_->at(2))},
                        {"unreadable", unsignedValue(*unreadable_)}}});
  }

 private:
  Shared<std::array<std::uint64_t, 3>> stamps_;
  Shared<std::uint64_t> unreadable_;
};

}  // namespace

CHAPERONE_SUPERVISOR(Peek, "peek", "counts stamps in memory that is released")
