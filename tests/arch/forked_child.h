#pragma once

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "chaperone/descriptor.h"

namespace chaperone {

// One end of a connection that keeps messages apart.
class TestChannel {
 public:
  explicit TestChannel(Descriptor socket) : socket_(std::move(socket)) {}

  // The leading byte tells an empty message from the end of the connection.
  void send(std::string_view message) const {
    const std::string packet = ">" + std::string(message);
    ::send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL);
  }

  // Nothing once the other end has gone.
  [[nodiscard]] std::optional<std::string> receive() const {
    std::array<char, 16384> packet{};
    const ssize_t length = ::read(socket_.get(), packet.data(), packet.size());
    if (length <= 0) {
      return std::nullopt;
    }
    return std::string(packet.data() + 1, static_cast<std::size_t>(length) - 1);
  }

 private:
  Descriptor socket_;
};

// Runs a function in a process of its own, for what cannot be undone: a filter, a new root.
class ForkedChild {
 public:
  explicit ForkedChild(const std::function<void(const TestChannel&)>& body) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::runtime_error("cannot make a socket pair");
    }
    channel_.emplace(Descriptor(ends[0]));
    const TestChannel theirs{Descriptor(ends[1])};
    pid_ = ::fork();
    if (pid_ < 0) {
      throw std::runtime_error("cannot fork");
    }
    if (pid_ == 0) {
      channel_.reset();
      try {
        body(theirs);
      } catch (const std::exception& error) {
        theirs.send(error.what());
      }
      ::_exit(0);
    }
  }
  ForkedChild(const ForkedChild&) = delete;
  ForkedChild& operator=(const ForkedChild&) = delete;

  // The body is expected to return when its channel closes.
  ~ForkedChild() {
    channel_.reset();
    ::waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] int pid() const { return pid_; }
  void send(std::string_view message) const { channel_->send(message); }
  [[nodiscard]] std::string receive() const { return channel_->receive().value_or("gone"); }

 private:
  std::optional<TestChannel> channel_;
  int pid_ = 0;
};

}  // namespace chaperone
