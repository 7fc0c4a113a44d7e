// The requests are those of the core protocol and of the Security extension, version 1.0.

#include "x11_display.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <vector>

#include "paths.h"

namespace confine {
namespace {

using chaperone::SocketAddress;

constexpr std::string_view kCookieKind = "MIT-MAGIC-COOKIE-1";
constexpr std::string_view kLocalFamily{"\1\0", 2};
constexpr std::string_view kAnyFamily = "\xff\xff";
constexpr int kFirstPort = 6000;
constexpr int kLastDisplay = 59'535;
constexpr std::size_t kMaxAuthoritySize = std::size_t{1} << 20;
constexpr std::size_t kUnit = 4;
constexpr std::size_t kReplySize = 32;
constexpr std::size_t kReplyData = 8;

constexpr std::uint8_t kQueryExtension = 98;
constexpr std::uint8_t kGenerateAuthorization = 1;
constexpr std::uint8_t kRevokeAuthorization = 2;
constexpr std::uint32_t kTimeoutAndTrust = 3;
constexpr std::uint32_t kIdleSeconds = 24 * 3600;
constexpr std::uint32_t kUntrusted = 1;

template <class Number>
std::string bytesOf(std::size_t value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Number)>>(static_cast<Number>(value));
  return {bytes.begin(), bytes.end()};
}
std::string card16(std::size_t value) { return bytesOf<std::uint16_t>(value); }
std::string card32(std::size_t value) { return bytesOf<std::uint32_t>(value); }

template <class Number>
Number numberAt(const std::string& bytes, std::size_t at) {
  Number number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number, at);
  return number;
}

std::string padded(std::string_view text) {
  return std::string(text).append((kUnit - (text.size() % kUnit)) % kUnit, '\0');
}

// Zeros stand for what does not come.
std::string receive(int fd, std::size_t size) {
  std::string bytes(size, '\0');
  if (size > 0) {
    ::recv(fd, bytes.data(), size, MSG_WAITALL);
  }
  return bytes;
}

void post(int fd, std::uint8_t major, std::uint8_t minor, const std::string& body) {
  const std::string request = std::string{static_cast<char>(major), static_cast<char>(minor)} +
                              card16(1 + (body.size() / kUnit)) + body;
  ::send(fd, request.data(), request.size(), MSG_NOSIGNAL);
}

std::optional<std::string> awaitReply(int fd) {
  std::string reply = receive(fd, kReplySize);
  while (reply[0] != 0 && reply[0] != 1) {
    reply = receive(fd, kReplySize);  // that was an event
  }
  const auto more = static_cast<std::uint8_t>(numberAt<std::uint32_t>(reply, kUnit));
  return reply[0] == 1 ? std::optional(reply + receive(fd, more * kUnit)) : std::nullopt;
}

// -1 unless the server lets us in.
int logIn(const SocketAddress& address, std::string_view cookie) {
  constexpr timeval kPatience{5, 0};
  constexpr std::size_t kVersion = 11;
  const std::string_view kind = cookie.empty() ? "" : kCookieKind;
  const std::string hello =
      padded(std::endian::native == std::endian::little ? "l" : "B").substr(0, 2) +
      card16(kVersion) + card16(0) + card16(kind.size()) + card16(cookie.size()) + card16(0) +
      padded(kind) + padded(cookie);
  const int fd = ::socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) {
    return -1;
  }
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(fd, SOL_SOCKET, option, &kPatience, sizeof kPatience);
  }
  if (::connect(fd, reinterpret_cast<const sockaddr*>(address.bytes().data()),
                static_cast<socklen_t>(address.bytes().size())) == 0 &&
      ::send(fd, hello.data(), hello.size(), MSG_NOSIGNAL) > 0) {
    if (const std::string start = receive(fd, kReplyData); start[0] == 1) {
      receive(fd, numberAt<std::uint16_t>(start, kReplyData - 2) * kUnit);
      return fd;
    }
  }
  ::close(fd);
  return -1;
}

// An entry of an Xauthority file is a family and four counted strings, with the high byte first.
std::string counted(std::string_view text) {
  return std::string{static_cast<char>(text.size() >> CHAR_BIT), static_cast<char>(text.size())}
      .append(text);
}

std::string_view take(std::string_view& bytes, std::size_t size) {
  const std::string_view start = bytes.substr(0, size);
  bytes.remove_prefix(start.size());
  return start;
}

std::string_view takeCounted(std::string_view& bytes) {
  std::size_t size = 0;
  for (const unsigned char byte : take(bytes, 2)) {
    size = (size << CHAR_BIT) | byte;
  }
  return take(bytes, size);
}

std::string usersCookie(const std::string& number) {
  const char* chosen = std::getenv("XAUTHORITY");
  const std::string file = readStart(
      chosen != nullptr ? chosen : joinPath(homeDirectory(), ".Xauthority"), kMaxAuthoritySize);
  std::array<char, HOST_NAME_MAX + 1> ownHost{};
  ::gethostname(ownHost.data(), HOST_NAME_MAX);
  for (std::string_view rest = file; !rest.empty();) {
    const std::string_view family = take(rest, 2);
    const std::string_view host = takeCounted(rest);
    const std::string_view display = takeCounted(rest);
    const std::string_view kind = takeCounted(rest);
    const std::string_view cookie = takeCounted(rest);
    if ((family == kAnyFamily || (family == kLocalFamily && host == ownHost.data())) &&
        (display.empty() || display == number) && kind == kCookieKind) {
      return std::string(cookie);
    }
  }
  return {};
}

}  // namespace

X11Display::X11Display(const Rule& rule) {
  const char* chosen = std::getenv("DISPLAY");
  const std::string display = chosen != nullptr ? chosen : "";
  const std::size_t colon = display.rfind(':');
  const std::string host = display.substr(0, colon);
  number_ = display.substr(colon + 1, display.find('.', colon) - colon - 1);
  const std::optional<int> number = parseNumber(number_, kLastDisplay);
  if (colon == std::string::npos || !number ||
      (!host.empty() && host != "unix" && host != "localhost")) {
    rule.reject(display.empty() ? "DISPLAY is not set"
                                : "DISPLAY is " + display + ", not one such as :0 or localhost:10");
  }
  address_ =
      SocketAddress::parse(host == "localhost" ? "127.0.0.1:" + std::to_string(kFirstPort + *number)
                                               : "/tmp/.X11-unix/X" + number_);
  cookie_ = usersCookie(number_);
  connection_ = logIn(address_, cookie_);
  if (connection_ < 0) {
    rule.reject("no X server at " + address_.text() + " lets you in; check DISPLAY and XAUTHORITY");
  }
  if (!makeUntrustedCookie()) {
    weakness_ = "display " + display + " has no untrusted cookies";
  } else if (const int bare = logIn(address_, {}); bare >= 0) {
    ::close(bare);
    weakness_ = "display " + display + " lets your programs in without a cookie";
  }
}

X11Display::~X11Display() {
  if (cookieId_ != 0) {
    post(connection_, extension_, kRevokeAuthorization, card32(cookieId_));
    post(connection_, kQueryExtension, 0, card32(0));
    awaitReply(connection_);
  }
  ::close(connection_);
}

bool X11Display::makeUntrustedCookie() {
  constexpr std::string_view kName = "SECURITY";
  post(connection_, kQueryExtension, 0, card16(kName.size()) + card16(0) + padded(kName));
  const std::optional<std::string> extension = awaitReply(connection_);
  if (!extension || (*extension)[kReplyData] == 0) {
    return false;
  }
  extension_ = numberAt<std::uint8_t>(*extension, kReplyData + 1);
  post(connection_, extension_, kGenerateAuthorization,
       card16(kCookieKind.size()) + card16(0) + card32(kTimeoutAndTrust) + padded(kCookieKind) +
           card32(kIdleSeconds) + card32(kUntrusted));
  const std::optional<std::string> made = awaitReply(connection_);
  if (made) {
    cookieId_ = numberAt<std::uint32_t>(*made, kReplyData);
    cookie_ = made->substr(kReplySize, numberAt<std::uint16_t>(*made, kReplyData + kUnit));
  }
  return made.has_value();
}

std::string X11Display::authority() const {
  return cookie_.empty() ? ""
                         : std::string(kAnyFamily) + counted("") + counted(number_) +
                               counted(kCookieKind) + counted(cookie_);
}

}  // namespace confine
