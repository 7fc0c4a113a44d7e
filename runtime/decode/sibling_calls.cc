// CallSelector::suggestSiblings().

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "chaperone/call_selector.h"

namespace chaperone {
namespace {

// Calls that a program may use in place of each other, beyond the table's families.
constexpr std::array<std::string_view, 13> kAlternatives{
    "write,sendto,sendmsg,copy_file_range,sendfile,splice",
    "read,recvfrom,recvmsg,copy_file_range,sendfile,splice",
    "sendto,sendmsg,sendmmsg",
    "recvfrom,recvmsg,recvmmsg",
    "poll,ppoll,select,pselect6,epoll_wait,epoll_pwait,epoll_pwait2",
    "fsync,fdatasync,sync_file_range,syncfs",
    "fstat,newfstatat,statx",
    "wait4,waitid",
    "nanosleep,clock_nanosleep",
    "getdents,getdents64",
    "truncate,ftruncate",
    "brk,mmap",
    "getrlimit,prlimit64",
};

}  // namespace

std::string CallSelector::suggestSiblings() const {
  const Subscription& calls = this->calls();
  Subscription siblings;
  std::set<std::int8_t> families;
  for (const CallInfo& call : callTable()) {
    if (calls.has(call.id) && call.family != kNoFamily) {
      families.insert(call.family);
    }
  }
  for (const std::string_view list : kAlternatives) {
    const Subscription group = parseCallList(list);
    if (std::ranges::any_of(callTable(), [&](const CallInfo& call) {
          return group.has(call.id) && calls.has(call.id);
        })) {
      siblings.add(group);
    }
  }
  std::string names;
  for (const CallInfo& call : callTable()) {
    if (!calls.has(call.id) && (siblings.has(call.id) || families.contains(call.family))) {
      names += (names.empty() ? "" : ",") + std::string(call.name);
    }
  }
  if (names.empty()) {
    return {};
  }
  const std::string_view event =
      families.size() == 1 ? callFamilies()[static_cast<std::size_t>(*families.begin())].event : "";
  return "try calls=" + names + (event.empty() ? "" : ", or the event " + std::string(event));
}

}  // namespace chaperone
