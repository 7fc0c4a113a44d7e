#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "name_book.h"

namespace confine {

// Stands in for the command's DNS servers, on loopback ports of the monitor's. It has threads of
// its own from the first query on, since a lookup must not hold up the tree.
class NameServer {
 public:
  explicit NameServer(std::shared_ptr<NameBook> book) : book_(std::move(book)) {}

  [[nodiscard]] NameBook& book() const { return *book_; }

  // Where to send what the command sends to `server`; nothing if no port or thread is to be had.
  // If a rule allows that server, any name may be looked up.
  std::optional<chaperone::SocketAddress> standInFor(const chaperone::SocketAddress& server,
                                                     bool isAllowed);

  // The reverse, for a resolver that checks where an answer has come from.
  [[nodiscard]] std::optional<chaperone::SocketAddress> serverBehind(
      const chaperone::SocketAddress& standIn) const;

 private:
  std::shared_ptr<NameBook> book_;
  std::map<std::string, int> ports_;  // by the server's address
  std::map<int, chaperone::SocketAddress> servers_;
};

}  // namespace confine
