#pragma once

#include <cstdint>
#include <string>

#include "chaperone/socket_address.h"
#include "rules.h"

namespace confine {

// The X server that DISPLAY names, and a cookie for the command. The cookie is an untrusted one if
// the server can make that, and then lasts as long as this object.
class X11Display {
 public:
  explicit X11Display(const Rule& rule);  // throws Error
  X11Display(const X11Display&) = delete;
  X11Display& operator=(const X11Display&) = delete;
  ~X11Display();

  [[nodiscard]] const chaperone::SocketAddress& address() const { return address_; }

  // The contents of an Xauthority file.
  [[nodiscard]] std::string authority() const;

  // Why the command can be a trusted client all the same; or "".
  [[nodiscard]] const std::string& weakness() const { return weakness_; }

 private:
  bool makeUntrustedCookie();

  chaperone::SocketAddress address_;
  std::string number_;
  std::string cookie_;
  std::string weakness_;

  // It stays open, since a server forgets its cookies when its last client leaves.
  int connection_ = -1;
  std::uint8_t extension_ = 0;
  std::uint32_t cookieId_ = 0;
};

}  // namespace confine
