#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "chaperone/call_table.h"
#include "chaperone/socket_address.h"
#include "denial.h"

namespace confine {

// The denials that the user has waived. A denial's message holds the resolved name, so a call that
// has come to mean another file since the question is not covered.
class Approvals {
 public:
  void addOnce(int tid, chaperone::Sys call, const std::vector<Denial>& denials);
  void addForRun(const std::vector<Denial>& denials);
  void addPeer(const std::string& hostAndPort) { peers_.insert(hostAndPort); }

  // The thread's call has had its verdict.
  void spend(int tid) { once_.erase(tid); }

  [[nodiscard]] bool covers(const Denial& denial, int tid, chaperone::Sys call) const;

  // For the look at what a new program has mapped, which comes after the call.
  [[nodiscard]] bool coversProgram(const Denial& denial) const;

  // Where to go in place of the stand-in that the command got for an approved name. Nothing if the
  // name has no address.
  std::optional<chaperone::SocketAddress> realAddress(const std::string& name,
                                                      const chaperone::SocketAddress& standIn);

 private:
  struct Once {
    chaperone::Sys call;
    std::set<std::string> messages;
  };

  std::map<int, Once> once_;
  std::set<std::string> messages_;
  std::set<std::string> peers_;
  std::set<std::string> programs_;
  std::map<std::string, std::string> hosts_;  // by name
};

}  // namespace confine
