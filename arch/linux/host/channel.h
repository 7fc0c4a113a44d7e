#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "chaperone/descriptor.h"

namespace chaperone {

// One end of the line between the process that the user started and its monitor.
class Channel {
 public:
  // Both ends lie above the standard streams, even where those are closed. Throws Error.
  static std::pair<Channel, Channel> open();

  void send(std::string_view text = {}) const;
  void sendFailure(std::string_view cause) const;

  // Throws Error if the other side has failed or gone.
  [[nodiscard]] std::string receive() const;

  // A letter of its own kind. Receiving throws Error.
  void sendDescriptor(const Descriptor& file) const;
  [[nodiscard]] Descriptor receiveDescriptor() const;

  // None if the other side has hung up instead.
  [[nodiscard]] Descriptor receiveAnyDescriptor() const;

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  void close() { socket_.reset(); }

 private:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  Descriptor socket_;
};

}  // namespace chaperone
