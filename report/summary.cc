#include "report/summary.h"

#include <fmt/format.h>

namespace chaperone::report {

void Summary::take(const Entry& entry) {
  files_.take(entry);
  failures_.take(entry);
  times_.take(entry);
  takeAddress(entry);
  if (entry.isRefusal()) {
    const std::string call = entry.callText();
    refusals_.add(fmt::format("{}: {}", textAt(entry.whole, "supervisor"),
                              call.empty() ? textAt(entry.whole, "message") : call));
  }
  if (const std::optional<Processes::End> end = processes_.take(entry)) {
    failures_.takeEnd(*end);
    files_.forget(end->pid);
    times_.forget(end->pid);
  }
}

void Summary::takeAddress(const Entry& entry) {
  if (!entry.isCall() || !entry.has(Effect::NamesConnect | Effect::NamesBind)) {
    return;
  }
  // The kernel is no peer, and the C library asks for nscd whether it runs or not.
  const std::string address = entry.address();
  if (address.empty() || address.starts_with("AF_") ||
      (isRoutine(address) && !entry.error.empty())) {
    return;
  }
  const bool failed = !entry.error.empty() && entry.error != "EINPROGRESS";
  const char* verb = entry.has(Effect::NamesBind) ? "bind" : "reach";
  addresses_.add(
      fmt::format("{} {}{}{}", verb, address, failed ? ": " : "", failed ? entry.error : ""));
}

std::string Summary::finish(bool showsAll) {
  constexpr std::size_t kMostRows = 4;
  Screen screen(showsAll);
  processes_.show(screen);
  files_.show(screen);
  screen.addSection("Addresses", addresses_.rows(), kMostRows);
  screen.addSection("Refused", refusals_.rows(), kMostRows);
  times_.show(screen);
  failures_.show(screen);
  return screen.text().empty() ? "The log has no events about processes.\n" : screen.text();
}

}  // namespace chaperone::report
