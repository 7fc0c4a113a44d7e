#include "notes.h"

namespace chaperone::shred {

void Notes::tell(RtIfc& runtime, const std::string& message) {
  constexpr std::size_t kMostRemembered = 1000;
  if (told_->size() >= kMostRemembered) {
    told_->clear();
  }
  if (!hasToldAll_ && told_->insert(runtime.executable() + '\0' + message).second) {
    runtime.report({.message = message});
  }
}

void Notes::tellAll(RtIfc& runtime, const std::string& message) {
  tell(runtime, message);
  hasToldAll_ = true;
}

}  // namespace chaperone::shred
